# Reinforcement learning on the tools of the example MCP server, after mcp-warm-start.yaml.
# Run it with: npm start -- train resources/recipes/mcp.yaml --set from=RUN
method: grpo
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
environment: mcp
mcp_config: ../agents/stockroom/mcp.json
data: ../agents/stockroom/stockroom.jsonl
eval_data: ../agents/stockroom/stockroom-held-out.jsonl
max_turns: 3
group_size: 4
max_new_tokens: 32
temperature: 1
learning_rate: 1e-4
max_steps: 30
eval_every: 15
