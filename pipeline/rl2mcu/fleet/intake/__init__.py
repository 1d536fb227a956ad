"""Logs and reports, on their way into the database."""
