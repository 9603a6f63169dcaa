#!/bin/sh
# Create .venv from uv.lock, with a private copy of uv if the machine has none. This one also runs on macOS.
set -eu
cd "$(dirname "$0")/.."
if ! uv --version >/dev/null 2>&1; then
  private=${SANDBOX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/inferform-sandbox}/uv
  if [ ! -x "$private/bin/uv" ]; then
    echo "installing uv into $private" >&2
    python3 -m venv "$private" || { echo "this machine lacks uv, and python3 with venv: install either" >&2; exit 1; }
    "$private/bin/pip" install -q uv
  fi
  PATH=$private/bin:$PATH
fi
UV_PROJECT_ENVIRONMENT=.venv uv sync --frozen --inexact
