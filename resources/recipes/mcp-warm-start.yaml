# The first of two stages on the example MCP server: a few worked examples teach the format of a tool call.
# Run it with: npm start -- train resources/recipes/mcp-warm-start.yaml
# Then continue with mcp.yaml. `whetstone agent warm-start` wrote the data from stockroom-worked.jsonl.
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
data: ../agents/stockroom/warm-start.jsonl
eval_fraction: 0
batch_size: 4
epochs: 3
