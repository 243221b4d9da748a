"""Messor inside a coding agent: its hook, its MCP server, and the settings that register them."""
