# Trains on the best and the worst of the model's own replies, as a reward model ranks them.
# Train a reward model first, and then run: npm start -- train resources/recipes/online-dpo.yaml --set reward_model=RUN
method: online_dpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
reward_model: RUN
data: ../samples/workshop-pairs.csv
max_new_tokens: 64
