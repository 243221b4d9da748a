"""Goldens: commands whose output, cost and latency are held to a recorded run."""
