# yaml-language-server: $schema=../schemas/stack.schema.json
# What `make demo` serves on the sandbox, where vLLM runs on the CPU.
config:
  inferform:cluster: {context: inferform-sandbox, namespace: demo}
  inferform:pools:
    sandbox:
      gpu: logical
      gpusPerNode: 2
      labels: {sandbox/pool: a}
      taints: [{key: nvidia.com/gpu, value: present}]
  inferform:services:
    chat:
      model:
        source: HuggingFaceTB/SmolLM2-135M-Instruct
        # The one commit in the sandbox's cache.
        revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
      pool: sandbox
      image: localhost:15000/ray-llm:2.60.0-py312-cpu
      cache: {claim: models, readOnly: true}
      engine:
        dtype: float32
        enforce_eager: true
        max_model_len: 512
        kv_cache_memory_bytes: 268435456
      resources: {cpu: 2, memory: 6Gi, shm: 1Gi}
      head:
        resources: {cpu: 1, memory: 3Gi}
