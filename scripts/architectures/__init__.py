"""Generates seatrial/checkpoint/architectures/catalog.json and docs/architectures.md from transformers and vLLM."""
