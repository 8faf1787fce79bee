# Reinforcement learning in an environment of your own. Copy the module, and change its reward.
# Run it with: npm start -- train resources/recipes/own-environment.yaml
method: grpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q8_0
environment: ../agents/brevity.js
data: ../samples/workshop.csv
max_new_tokens: 48
max_steps: 10
