"""One learning agent for each device, kept in a folder and updated over the wire."""
