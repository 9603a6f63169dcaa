"""Writes the lock. This is the only step that asks a registry, the hub or a bucket."""
