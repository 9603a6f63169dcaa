"""From a plan to Kubernetes objects, as plain dictionaries."""
