"""Which model is better: battles, feedback, ratings and retirement."""
