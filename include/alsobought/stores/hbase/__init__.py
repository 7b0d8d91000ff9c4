"""Generations in HBase. Its client is part of the hadoop extra, so this package is imported only when used."""
