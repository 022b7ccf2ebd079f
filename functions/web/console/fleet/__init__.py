"""The pages from which an admin runs the platform."""
