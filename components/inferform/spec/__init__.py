"""What users declare. These types are the one source of the Python API, the schemas and the reference."""
