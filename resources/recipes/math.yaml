# Reinforcement learning on the built-in arithmetic tasks. To use your own questions and answers, set `data`.
# Run it with: npm start -- train resources/recipes/math.yaml
method: grpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q8_0
environment: math
max_new_tokens: 64
max_steps: 20
