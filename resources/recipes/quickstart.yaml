# Fine-tunes a small model on the sample data. Run it with: npm start -- train resources/recipes/quickstart.yaml
# The model is downloaded (about 270 MB) and converted to 4 bits the first time. docs/recipe.md lists every key.
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: ../samples/workshop.csv
