# Trajectory DPO on the built-in Python bugs, for Gemma-2-2B in 4 bits. It takes days without a GPU.
# Run it with: npm start -- train resources/recipes/code-review-gemma.yaml
method: agent_dpo
model: bartowski/gemma-2-2b-it-GGUF:Q4_K_M
environment: code_review
rank: 64
alpha: 64
max_length: 2048
batch_size: 8
max_steps: 100
learning_rate: 5e-5
