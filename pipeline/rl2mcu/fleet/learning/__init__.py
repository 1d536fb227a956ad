"""Train on a device's readings, gate the result, and commit it."""
