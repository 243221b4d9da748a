"""The whole-loop benchmark: what tool routing saves over a complete task."""
