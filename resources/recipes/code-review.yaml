# Trajectory DPO on the built-in Python bugs, whose tests and linter really run, after code-review-warm-start.yaml.
# Run it with: npm start -- train resources/recipes/code-review.yaml --set from=RUN
method: agent_dpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
environment: code_review
max_new_tokens: 112
max_turns: 3
retries: 0
round_tasks: 4
learning_rate: 1e-4
eval_every: 100
