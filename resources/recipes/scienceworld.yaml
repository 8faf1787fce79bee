# Trajectory DPO in ScienceWorld, which needs Java and the simulator's jar: see docs/environments.md.
# Run it with: npm start -- train resources/recipes/scienceworld.yaml
method: agent_dpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
environment: scienceworld
max_new_tokens: 16
max_turns: 12
min_reward_gap: 0.05
