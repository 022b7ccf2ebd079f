"""The arithmetic of quantizing: compiled for this CPU, in torch for CUDA, and in numpy as the reference."""
