"""What is stored about which model is better: battles, feedback, ratings and comparisons."""
