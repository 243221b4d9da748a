"""Our own cache of responses, and the use of the providers' prompt caches."""
