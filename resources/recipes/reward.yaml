# Trains a reward model on the sample pairs. Run it with: npm start -- train resources/recipes/reward.yaml
# It scores replies, and other runs can then name it as `reward_model`. docs/rewards.md says more.
model: HuggingFaceTB/SmolLM2-135M-Instruct
method: reward
data: ../samples/workshop-pairs.csv
eval_fraction: 0.2
