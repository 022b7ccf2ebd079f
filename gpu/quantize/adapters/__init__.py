"""Merging a LoRA adapter into its base, as the weights stream by."""
