# Teaches a model to earn a reward model's scores, by PPO. The critic starts as a copy of the reward model.
# Train a reward model first, and then run: npm start -- train resources/recipes/ppo.yaml --set reward_model=RUN
method: ppo
model: HuggingFaceTB/SmolLM2-135M-Instruct
reward_model: RUN
data: ../samples/workshop-pairs.csv
max_new_tokens: 64
