# Trajectory DPO on the built-in Python bugs, whose tests and linter really run.
# Run it with: npm start -- train resources/recipes/code-review.yaml
method: agent_dpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
environment: code_review
max_new_tokens: 96
max_turns: 3
retries: 0
