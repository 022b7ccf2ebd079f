"""Tiny model repos of particular kinds."""
