"""What users are served: gates, promotion, aliases and rollback."""
