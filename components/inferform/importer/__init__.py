"""Turns other people's manifests into stack entries, and lists what has no equivalent."""
