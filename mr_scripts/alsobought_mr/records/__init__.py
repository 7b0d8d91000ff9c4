"""How data travels between stages and lies on disk."""
