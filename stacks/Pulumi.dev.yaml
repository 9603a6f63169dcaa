# yaml-language-server: $schema=../schemas/stack.schema.json
config:
  inferform:extends: defaults.yaml
  inferform:cluster: {namespace: llm-dev}
  inferform:pools:
    gpu: {instanceType: g6e.2xlarge, maxNodes: 2, spot: true}
  inferform:services:
    chat:
      model: {source: meta-llama/Llama-3.1-8B-Instruct}
      replicas: {min: 0, max: 1}
  inferform:limits:
    gpus: [L4, L40S]
    maxGpus: 2
