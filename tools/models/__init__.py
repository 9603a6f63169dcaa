"""Generators of the model tables in inferform/catalog/data."""
