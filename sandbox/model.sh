#!/bin/bash
# Put the test model in the Hugging Face cache that pods mount.
. "$(dirname "$0")/common.sh"
model=HuggingFaceTB/SmolLM2-135M-Instruct commit=12fd25f77366fa6b3b4b768ec3050bf629380bac
[ "$model $commit" != "$(cat "$CACHE/share/inputs" 2>/dev/null)" ] || exit 0
# Fetched by commit, so the cache has no refs/main, and a load that drops the locked revision fails.
HF_HOME=$CACHE/hf-home HF_HUB_DISABLE_PROGRESS_BARS=1 "$PULUMI_PYTHON_CMD" - $model $commit "$CACHE/share/hf" <<'PY'
import sys
from huggingface_hub import snapshot_download

model, commit, cache = sys.argv[1:]
snapshot_download(model, revision=commit, cache_dir=cache, allow_patterns=["*.json", "model.safetensors", "merges.txt"])
PY
chmod -R a+rX "$CACHE/share"; echo "$model $commit" >"$CACHE/share/inputs"; say "model: $model"
