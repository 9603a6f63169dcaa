# yaml-language-server: $schema=../schemas/stack.schema.json
config:
  inferform:extends: defaults.yaml
  inferform:cluster: {context: prod-eks, namespace: llm}
  inferform:pools:
    gpu: {maxNodes: 4}
  inferform:services:
    chat:
      replicas: {min: 2, max: 4}
      apiKey: {secretName: chat-api-key}
      expose: {type: Ingress, host: chat.example.com, tlsSecret: chat-tls}
      rollout: {keepPrevious: 30m}
      monitoring: true
  inferform:limits:
    gpus: [H100, H200]
    registries: [docker.io/rayproject]
    maxGpus: 32
