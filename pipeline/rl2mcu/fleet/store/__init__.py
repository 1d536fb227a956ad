"""The database in a fleet's folder."""
