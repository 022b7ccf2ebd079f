"""The predictor's contract: what it is told at its start, and how it is spoken to."""
