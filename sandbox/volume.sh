#!/bin/bash
# volume.sh NAMESPACE [CLAIM]: create the namespace if absent, and a claim there that every node can mount.
# The claim `models` is the Hugging Face cache, read-only. Any other is an empty, writable folder, whose path is printed.
. "$(dirname "$0")/common.sh"
namespace=${1:?usage: volume.sh NAMESPACE [CLAIM]} claim=${2:-models}
[[ $namespace.$claim =~ ^[a-z0-9-]+\.[a-z0-9-]+$ ]] || die "names may hold lower-case letters, digits and dashes"
volume=$namespace.$claim folder=share/hf
if [ "$claim" != models ]; then
  folder=share/$volume
  mkdir -p "$STATE/$folder"; chmod 777 "$STATE/$folder"; echo "$STATE/$folder"
fi
kubectl get namespace "$namespace" >/dev/null 2>&1 || kubectl create namespace "$namespace" >/dev/null
! kubectl -n "$namespace" get pvc "$claim" >/dev/null 2>&1 || exit 0
# A volume outlives its claim, and then refuses a new one.
kubectl delete pv "$volume" --ignore-not-found >/dev/null
kubectl create -f - >/dev/null <<Y
apiVersion: v1
kind: PersistentVolume
metadata: {name: "$volume", labels: {sandbox/namespace: "$namespace"}}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteMany]
  claimRef: {namespace: "$namespace", name: "$claim"}
  hostPath: {path: /state/$folder, type: Directory}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: "$claim", namespace: "$namespace"}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 10Gi}}
  storageClassName: ""
Y
