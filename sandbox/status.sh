#!/bin/bash
# Succeed if up.sh has finished and the cluster's processes are alive.
. "$(dirname "$0")/common.sh"
[ -f "$STATE/ready" ] && live_pid hub >/dev/null
