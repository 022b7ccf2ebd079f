"""Which services are awake: sleep, wake, the pool of places, and healing."""
