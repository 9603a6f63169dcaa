# This would rent eight GPUs, download the model, and then fail.
apiVersion: ray.io/v1
kind: RayService
metadata: {name: qwen}
spec:
  serveConfigV2: |
    applications:
      - name: llm
        import_path: ray.serve.llm:build_openai_app
        args:
          llm_configs:
            - model_loading_config: {model_id: Qwen/Qwen2.5-7B-Instruct}
              engine_kwargs:
                tensor_parallel_size: 8
  rayClusterConfig:
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray-llm:2.60.0-py312-cu130
              resources: {limits: {memory: 8Gi}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        template:
          spec:
            nodeSelector: {node.kubernetes.io/instance-type: p5.48xlarge}
            tolerations: [{key: nvidia.com/gpu, operator: Exists}]
            containers:
              - name: ray
                image: rayproject/ray-llm:2.60.0-py312-cu130
                resources: {limits: {cpu: 32, memory: 128Gi, nvidia.com/gpu: 8}}
