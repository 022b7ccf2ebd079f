"""What Pulumi declares for an environment and for a submission, and our own provider."""
