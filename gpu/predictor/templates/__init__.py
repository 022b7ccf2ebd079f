"""A repo's own chat template. It is a stranger's code, so it runs in a process of its own, under limits."""
