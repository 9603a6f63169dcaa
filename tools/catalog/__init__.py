"""Generators of the tables in `inferform/catalog/data`. Run `python -m tools.catalog --help`."""
