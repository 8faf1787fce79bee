# A larger model teaches a smaller one of its family. Run it with: npm start -- train resources/recipes/distill.yaml
# For a teacher that knows your task, fine-tune it first, and add --set teacher=RUN. docs/distillation.md says more.
method: distill
model: HuggingFaceTB/SmolLM2-135M-Instruct
teacher: HuggingFaceTB/SmolLM2-360M-Instruct
data: ../samples/workshop.csv
