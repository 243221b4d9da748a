"""Offline benchmarks that users run, and their saved results."""
