"""Make a sealed generation live in every store, go back to an earlier one, and remove those that have expired."""
