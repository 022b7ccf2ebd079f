"""A prepared model's stored files: their manifest, and copying them with their digests checked."""
