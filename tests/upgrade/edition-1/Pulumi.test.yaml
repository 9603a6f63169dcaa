encryptionsalt: v1:rOpFDvdu3eU=:v1:4BqmaHpc5M+e5/MO:0EHrNXHuxVzCtY6NlkdesH6LC8Mxcw==
config:
  inferform:cluster:
    context: inferform-sandbox
    namespace: gate-48ba
  inferform:pools:
    a:
      gpu: logical
      gpusPerNode: 2
      labels:
        sandbox/pool: a
      taints:
      - key: nvidia.com/gpu
        value: present
  inferform:services:
    chat:
      model:
        source: HuggingFaceTB/SmolLM2-135M-Instruct
        revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
        name: small
      pool: a
      image: localhost:15000/test/ray-llm:2.60.0-py312-cpu
      env:
        INFERFORM_TEST_ENGINE: small_engine
        RAY_SERVE_PROXY_MIN_DRAINING_PERIOD_S: 8
        NOTE: 'it''s "quoted",

          $(INFERFORM_JOB) ${HOME} $$ `id` **bold**'
        SMALL_ENGINE_NAME: first
      parallelism:
        tensor: 1
        pipeline: 1
      resources:
        cpu: 1
        memory: 6Gi
        shm: 1Gi
      head:
        resources:
          memory: 6Gi
      cache:
        claim: models
        readOnly: true
      probe:
        prompts:
        - prompt: 'it''s "quoted",

            $(INFERFORM_JOB) ${HOME} $$ `id` **bold**'
      apiKey:
        secure: v1:W7Y21AxFM4CUgAaW:NO17JAJJnRRHZqkTqO0w5bLs2FkfoiRgZsoNBlRPT7S5yHsr6vszjkqxlQ==
      hfToken:
        secure: v1:1Z7JcFdaBcUjaSz8:QOYbKCLDgwh++zRehQbRWAzFI/UxGKfPxPSKXWDMNzjDS0v7gRFD7462eg==
