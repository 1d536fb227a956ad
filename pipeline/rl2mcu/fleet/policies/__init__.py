"""The folders that hold a fleet's policies."""
