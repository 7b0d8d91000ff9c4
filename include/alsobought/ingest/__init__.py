"""The cleaned events: one file for each day of each log, and a ledger that says which of them count."""
