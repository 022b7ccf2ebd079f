"""The routes of the JSON API and of the OpenAI-compatible gateway."""
