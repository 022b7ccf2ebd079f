# Role-play: five templates, one line a reply, and the best of four candidates. docs/submissions.md lists every field.
model_repo: HuggingFaceTB/SmolLM2-135M-Instruct
model_name: smollm2-cheerful
profile: persona
# A sentiment classifier, not a preference model: of the candidates, it picks the most cheerful.
reward_repo: distilbert/distilbert-base-uncased-finetuned-sst-2-english
generation_params:
  temperature: 0.8
  best_of: 4
  max_output_tokens: 48
