"""Comparisons as a caller sees them: the prompts that go in, and the results that come out."""
