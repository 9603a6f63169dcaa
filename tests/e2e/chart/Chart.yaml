# Stands in for KubeRay's chart: the same values, with a CRD of its own so that the sandbox's operator is left alone.
apiVersion: v2
name: small-operator
version: 1.7.0
