"""Turning values into pages: templates, figures and charts."""
