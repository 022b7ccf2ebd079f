"""Faults of a checkpoint that cannot be put right. Each is refused with its true cause."""
