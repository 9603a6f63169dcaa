"""The Pulumi components. Import them from `inferform`."""
