"""Faults of a checkpoint that have only one meaning. Each is put right as the model is stored, with a note."""
