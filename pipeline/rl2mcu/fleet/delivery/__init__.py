"""Get each policy onto its board, and find out what the boards really run."""
