# An instruct model behind its own chat template, small enough for a laptop. docs/submissions.md lists every field.
model_repo: HuggingFaceTB/SmolLM2-135M-Instruct
profile: chat
# What is left out comes from the repo. A model this small rambles at its default temperature of 1.
generation_params:
  temperature: 0.2
  max_output_tokens: 256
