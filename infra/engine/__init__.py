"""Finding and driving Pulumi, and reading its state."""
