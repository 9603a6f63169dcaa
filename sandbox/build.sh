#!/bin/bash
# Fetch and build whatever the cache lacks. The steps run side by side, so that downloads overlap compiling.
# Whoever calls this holds the cache's up.lock.
. "$(dirname "$0")/common.sh"

declare -A running
# Each step leads a process group, so that a failure or Ctrl-C can end its compilers too.
step() { setsid "$HERE/$2" "${@:3}" </dev/null & running[$!]=$1; }
trap 'for pid in "${!running[@]}"; do kill -- "-$pid" 2>/dev/null || :; done' EXIT
step Kubernetes tools.sh cluster
step "the model" model.sh
step "the engine image" engine/build.sh
step Pulumi go/build.sh pulumi
step "Pulumi's provider" go/build.sh provider
step KubeRay go/build.sh operator

next=$((SECONDS + 5))
while ((${#running[@]})); do
  sleep 0.2
  for pid in "${!running[@]}"; do
    ! kill -0 "$pid" 2>/dev/null || continue
    wait "$pid" || die "could not prepare ${running[$pid]}. What has finished is kept: run the command again."
    unset "running[$pid]"
  done
  if ((SECONDS >= next && ${#running[@]})); then
    names=$(printf '%s, ' "${running[@]}")
    say "preparing ${names%, } (once only; about 20 minutes in all on 2 cores)"
    next=$((SECONDS + 30))
  fi
done
