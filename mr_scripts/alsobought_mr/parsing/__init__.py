"""How the text of a log becomes ids, behaviours and times."""
