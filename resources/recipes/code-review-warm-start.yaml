# Half of the built-in Python bugs for training, with their solutions, teach the model to send a fix.
# Run it with: npm start -- train resources/recipes/code-review-warm-start.yaml
# `whetstone agent warm-start --count 18` wrote the data, from code-review.yaml. To go on with that recipe, set `from`,
# and raise `max_new_tokens` to 112, which leaves room for a fix.
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
data: ../agents/code-review/warm-start.jsonl
eval_fraction: 0
batch_size: 4
epochs: 2
