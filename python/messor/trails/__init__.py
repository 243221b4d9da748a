"""A shared memory of solved errors."""
