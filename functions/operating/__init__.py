"""Keeping the platform well: the sweep, doctor, init, keys and incoming webhooks."""
