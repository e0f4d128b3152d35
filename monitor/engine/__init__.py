"""Samples to verdicts to alarms, and the state of each unit. No socket, file or clock."""
