"""A plan in its users' terms, and what changed since another."""
