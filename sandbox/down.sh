#!/bin/bash
# Stop the cluster and remove its data. The cache of tools stays.
. "$(dirname "$0")/common.sh"
[ -e "$STATE" ] || exit 0
if [ ! -f "$STATE/ports" ]; then
  rmdir "$STATE" 2>/dev/null || die "$STATE holds files that are not a sandbox's. Set SANDBOX_STATE to an empty folder."
  exit 0
fi
# When PID 1 dies the kernel ends the rest of its namespace; mounts, interfaces and rules go with them.
gone() { ! live_pid outer; }
if pid=$(live_pid outer); then
  kill -9 "$pid"
  retry 60 gone
fi
# `ports` marks the folder as ours, so it goes last: an interrupted removal can be repeated.
find "$STATE" -xdev -mindepth 1 ! -path "$STATE/ports" -delete
rm "$STATE/ports"
rmdir "$STATE"
say "the sandbox is down"
