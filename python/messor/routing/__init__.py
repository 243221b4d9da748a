"""Learned model routing."""
