#!/bin/bash
# pull.sh IMAGE: have every node pull it now, so that no later timeout has to cover the pull.
. "$(dirname "$0")/common.sh"
pods=()
for i in $(seq $NODES); do
  pods+=("$(kubectl -n kube-system create -o name -f - <<Y
apiVersion: v1
kind: Pod
metadata: {generateName: pull-}
spec:
  nodeName: node$i
  restartPolicy: Never
  containers: [{name: pull, image: "${1:?usage: pull.sh IMAGE}", imagePullPolicy: Always, command: ["true"]}]
Y
  )")
done
kubectl -n kube-system wait "${pods[@]}" --for=jsonpath='{.status.phase}'=Succeeded --timeout=10m >/dev/null
kubectl -n kube-system delete "${pods[@]}" --wait=false >/dev/null
say "every node has $1"
