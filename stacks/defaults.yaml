# yaml-language-server: $schema=../schemas/stack.schema.json
# What dev, staging and prod share. Each of them states only its differences.
config:
  inferform:cluster: {context: nonprod-eks}
  inferform:pools:
    gpu:
      provider: karpenter-aws
      nodeClass: gpu
      instanceType: p5.48xlarge
  inferform:services:
    chat:
      model: {source: meta-llama/Llama-3.3-70B-Instruct, name: chat}
      pool: gpu
      hfToken: {secretName: huggingface}
      engine:
        max_model_len: 32768
