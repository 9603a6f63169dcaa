- id: inferform-check
  name: inferform check
  description: Find what will fail in Kubernetes manifests that run vLLM.
  entry: inferform check --offline --skip-others
  language: python
  files: \.(ya?ml|json)$
  # A workload is judged together with the Services, ConfigMaps and quotas in other files.
  require_serial: true
