"""Rules for what only a stack knows: its pools, its limits and its declarations."""
