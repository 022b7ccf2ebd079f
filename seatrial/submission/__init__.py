"""What is submitted, how it is named, and what the platform reports about it."""
