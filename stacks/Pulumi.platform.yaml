# yaml-language-server: $schema=../schemas/stack.schema.json
# One KubeRay operator serves a whole cluster, so it has a stack of its own. Copy this file for each cluster.
config:
  inferform:cluster: {context: nonprod-eks, namespace: kuberay-system}
  inferform:operator: {version: 1.7.0}
