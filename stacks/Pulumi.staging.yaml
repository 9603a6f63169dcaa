# yaml-language-server: $schema=../schemas/stack.schema.json
config:
  inferform:extends: defaults.yaml
  inferform:cluster: {namespace: llm-staging}
  inferform:limits:
    maxGpus: 8
