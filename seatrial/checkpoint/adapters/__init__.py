"""LoRA adapters: reading one, and presenting it and its base as a single model."""
