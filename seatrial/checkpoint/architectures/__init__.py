"""What transformers and vLLM expect of each architecture. scripts/architectures generates the data."""
