"""The shop's catalogue: the names, categories and stock of its items."""
