# Trajectory DPO on the built-in Python bugs, with rewards from running their tests and a linter.
# Run it with: npm start -- train resources/recipes/code-review.yaml
# Without a warm start, a model this small fixes no bugs, and learns only to waste fewer turns.
# code-review-warm-start.yaml teaches it to submit a fix. docs/benchmarks.md has the figures for both.
method: agent_dpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
environment: code_review
max_new_tokens: 48
max_turns: 3
retries: 0
round_tasks: 4
min_reward_gap: 0.02
learning_rate: 3e-4
max_steps: 12
eval_every: 100
