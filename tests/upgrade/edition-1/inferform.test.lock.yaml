# Written by `inferform lock`. Commit it. `inferform lock --update` moves what it pins.
format: 1
edition: 1
images:
- reference: localhost:15000/test/ray-llm:2.60.0-py312-cpu
  architecture: amd64
  digest: sha256:7d94ef7c3db45667375280aa147766ef468e954ad50b49953ce30562832a407a
  ray:
    version: 2.60.0
    origin: read
  vllm:
    version: 0.29.0
    origin: read
  python:
    version: 3.12.15
    origin: read
  downloadBytes: 515847848
models:
- source: HuggingFaceTB/SmolLM2-135M-Instruct
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
  commit: 12fd25f77366fa6b3b4b768ec3050bf629380bac
  downloadBytes: 272437573
  chatTemplate: true
  shape:
    architectures:
    - LlamaForCausalLM
    model_type: llama
    dtype: bfloat16
    max_context: 8192
    layers: 30
    hidden_size: 576
    heads: 9
    kv_heads: 3
    head_dim: 64
    intermediate_size: 1536
    vocab_size: 49152
    tied_embeddings: true
    rotary_values: 524288
    tensors:
      attention:
      - 26542080
      - 0
      embedding:
      - 28311552
      - 0
      mlp:
      - 79626240
      - 0
      other:
      - 35136
      - 0
    checkpoint_bytes: 269030016
