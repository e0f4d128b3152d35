"""Recordings, bus messages, scores and model files."""
