"""Comparing submissions on a team's own prompts."""
