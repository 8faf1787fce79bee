# Teaches a model to earn a reward model's scores, by GRPO. Only the prompts of the data are read.
# Train a reward model first, and then run: npm start -- train resources/recipes/reward-grpo.yaml --set reward_model=RUN
method: grpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
reward_model: RUN
data: ../samples/workshop-pairs.csv
max_new_tokens: 64
