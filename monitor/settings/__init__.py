"""The daemon's settings, one module per section."""
