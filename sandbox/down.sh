#!/bin/bash
# Stop the cluster and remove its data. The cache of tools stays.
. "$(dirname "$0")/common.sh"
marker=$STATE/inferform-sandbox.env
[ -e "$STATE" ] || exit 0
if [ ! -f "$marker" ]; then
  rmdir "$STATE" 2>/dev/null || die "$STATE holds files that are not a sandbox's. Set SANDBOX_STATE to an empty folder."
  exit 0
fi
# When PID 1 dies the kernel ends the rest of its namespace; mounts, interfaces and rules go with them.
gone() { ! live_pid outer; }
if pid=$(live_pid outer); then
  kill -9 "$pid"
  retry 60 gone
fi
# The marker goes last, so that an interrupted removal can be repeated.
find "$STATE" -xdev -mindepth 1 ! -samefile "$marker" -delete
rm "$marker"
rmdir "$STATE"
say "the sandbox is down"
