# Teaches the model to submit a fix, by supervised training on the solutions to half of the built-in training bugs.
# Run it with: npm start -- train resources/recipes/code-review-warm-start.yaml
# `whetstone agent warm-start --count 18` wrote the data from code-review.yaml. To continue with that recipe, set `from`
# to this run, and raise `max_new_tokens` to 112, which leaves room for a fix.
model: HuggingFaceTB/SmolLM2-135M-Instruct
quant: q4_0
data: ../agents/code-review/warm-start.jsonl
eval_fraction: 0
batch_size: 4
epochs: 2
