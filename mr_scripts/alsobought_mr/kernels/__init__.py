"""The compiled loops. Importing any of them loads numba."""
