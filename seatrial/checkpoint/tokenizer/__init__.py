"""What can be learned from a tokenizer's files without running it."""
