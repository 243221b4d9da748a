"""The library's way in: wrapped clients and runs."""
