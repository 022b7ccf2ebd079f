"""Generating tokens, with transformers on a CPU or with vLLM on a GPU."""
