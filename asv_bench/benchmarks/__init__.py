"""One module for each feature. Modules whose names begin with `_` are shared by them."""
