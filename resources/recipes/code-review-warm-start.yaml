# The first of two stages on the built-in Python bugs: half of the training tasks, worked, teach the model to send a fix.
# Run it with: npm start -- train resources/recipes/code-review-warm-start.yaml
# Then go on with code-review.yaml. `whetstone agent warm-start --count 18` wrote the data, from that recipe.
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
data: ../agents/code-review/warm-start.jsonl
eval_fraction: 0
batch_size: 4
epochs: 2
