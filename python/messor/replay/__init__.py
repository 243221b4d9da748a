"""Recorded runs and the demo, against a simulated provider."""
