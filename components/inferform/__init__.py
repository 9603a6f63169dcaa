"""Provision vLLM on KubeRay with Pulumi."""
