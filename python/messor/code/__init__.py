"""The right code for a question, from a graph of the repository."""
