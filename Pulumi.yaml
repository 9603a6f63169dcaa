name: llm
description: vLLM on KubeRay, by inferform
runtime:
  name: python
  options:
    toolchain: uv
    virtualenv: .venv
main: stacks/
stackConfigDir: stacks
