"""The pages that submit a model, and that show and change one submission."""
