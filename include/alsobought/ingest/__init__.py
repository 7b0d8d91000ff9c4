"""Taking logs in: finding them, cleaning their rows, and storing each event exactly once."""
