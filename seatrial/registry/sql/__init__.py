"""The schema, and connections that behave alike on SQLite and PostgreSQL."""
