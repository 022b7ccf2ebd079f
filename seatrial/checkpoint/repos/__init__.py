"""Reaching a model's files: on the Hub, in a folder or in a bucket."""
