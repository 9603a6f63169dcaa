# shellcheck shell=bash
# `. sandbox/env.sh` points kubectl, crane, pulumi and inferform at the sandbox.
SANDBOX_SOURCE=$(dirname "$(realpath "${BASH_SOURCE[0]:-$0}")")
export SANDBOX_CACHE=${SANDBOX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/inferform-sandbox}
export SANDBOX_STATE=${SANDBOX_STATE:-$SANDBOX_CACHE/cluster}
# shellcheck disable=SC1091  # cluster.sh writes the ports that a running cluster uses.
[ ! -f "$SANDBOX_STATE/inferform-sandbox.env" ] || . "$SANDBOX_STATE/inferform-sandbox.env"
export SANDBOX_API_PORT=${SANDBOX_API_PORT:-16443} SANDBOX_REGISTRY_PORT=${SANDBOX_REGISTRY_PORT:-15000}
# One registry name is valid both on the host and in pod specs.
export SANDBOX_REGISTRY=localhost:$SANDBOX_REGISTRY_PORT
export SANDBOX_IMAGE=$SANDBOX_REGISTRY/ray-llm:2.60.0-py312-cpu

# The Go builds come last, so that a Pulumi which is already installed wins.
PATH=$(dirname "$SANDBOX_SOURCE")/.venv/bin:$SANDBOX_CACHE/tools/conda/bin:$PATH:/usr/sbin:/sbin
export PATH=$PATH:$SANDBOX_CACHE/tools/go/bin:$SANDBOX_CACHE/tools/linters/bin

export KUBECONFIG=$SANDBOX_STATE/kubeconfig KUBECACHEDIR=$SANDBOX_STATE/kubecache DOCKER_CONFIG=$SANDBOX_STATE/docker
export PULUMI_HOME=$SANDBOX_CACHE/pulumi PULUMI_BACKEND_URL=file://$SANDBOX_STATE/backend PULUMI_CONFIG_PASSPHRASE=
# The Python host that the sandbox builds ignores the runtime's `virtualenv` option.
export PULUMI_PYTHON_CMD=${SANDBOX_SOURCE%/*}/.venv/bin/python
export PULUMI_SKIP_UPDATE_CHECK=true PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true PULUMI_DISABLE_REGISTRY_RESOLVE=true
export RAY_USAGE_STATS_ENABLED=0 VLLM_NO_USAGE_STATS=1 HF_HUB_DISABLE_TELEMETRY=1 AWS_EC2_METADATA_DISABLED=true
# Without .pyc files, each command takes twice as long to start.
unset PYTHONDONTWRITEBYTECODE
# These would send a sandbox stack to some other cluster.
unset INFERFORM_KUBE_CONTEXT INFERFORM_KUBECONFIG
