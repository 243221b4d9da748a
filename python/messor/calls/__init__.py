"""The one path that every call takes. Nothing here does network I/O."""
