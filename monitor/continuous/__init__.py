"""Continuous units, watched with kernel CCA."""
