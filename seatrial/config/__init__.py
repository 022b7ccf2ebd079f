"""An environment's settings and secrets."""
