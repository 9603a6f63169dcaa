#!/bin/bash
# forward.sh NAMESPACE SERVICE PORT HOST-PORT: serve a Service on 127.0.0.1 until ended or until the sandbox goes down.
# Unlike `kubectl port-forward` it goes through kube-proxy, so it balances, follows the selector and outlives any pod.
. "$(dirname "$0")/common.sh"
[ $# = 4 ] || die "usage: forward.sh NAMESPACE SERVICE PORT HOST-PORT"
{ outer=$(live_pid outer) && hub=$(live_pid hub); } || die "the sandbox is not up. Run make sandbox-up."
address=$(kubectl -n "$1" get service "$2" -o 'jsonpath={.spec.clusterIP}')
[ "$address" != None ] || die "Service $2 is headless, so kube-proxy does not serve it. Use kubectl port-forward."
export LD_LIBRARY_PATH=$TOOLS/deb/usr/lib/x86_64-linux-gnu
cd "$TOOLS/deb/usr/bin"
# It joins the outer PID namespace so that down.sh ends it too.
exec nsenter -t "$outer" -p setpriv --pdeathsig TERM ./socat "TCP-LISTEN:$4,bind=127.0.0.1,reuseaddr,fork,nodelay,backlog=128" \
  "EXEC:nsenter -t $hub -n ./socat - TCP\\:$address\\:$3\\,nodelay,nofork"
