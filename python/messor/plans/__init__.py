"""The plan cache."""
