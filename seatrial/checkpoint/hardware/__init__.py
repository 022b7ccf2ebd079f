"""What a model needs of a GPU, and the cheapest that has it."""
