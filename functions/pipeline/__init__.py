"""Making the world match a submission's status, under a lease."""
