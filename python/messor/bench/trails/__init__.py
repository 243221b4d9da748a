"""`messor bench trails`: real breakages, solved with and without trails."""
