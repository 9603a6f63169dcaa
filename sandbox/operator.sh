#!/bin/bash
# Run the KubeRay operator under its own RBAC, from the CRDs and role in its Go module.
. "$(dirname "$0")/common.sh"
image=$("$HERE/image.sh" operator)
kubectl apply --server-side -f "$TOOLS/go/kuberay/crd/bases" -f "$TOOLS/go/kuberay/rbac/role.yaml" >/dev/null
kubectl apply -f - >/dev/null <<Y
apiVersion: v1
kind: ServiceAccount
metadata: {name: kuberay-operator, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kuberay-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kuberay-operator}
subjects: [{kind: ServiceAccount, name: kuberay-operator, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kuberay-operator, namespace: kube-system, labels: {app.kubernetes.io/name: kuberay-operator}}
spec:
  selector: {matchLabels: {app: kuberay-operator}}
  template:
    metadata: {labels: {app: kuberay-operator}}
    spec:
      serviceAccountName: kuberay-operator
      containers:
      - name: operator
        image: $image
        args: [--enable-leader-election=false, --reconcile-concurrency=4]
        readinessProbe: {httpGet: {path: /readyz, port: 8082}, periodSeconds: 1}
Y
kubectl -n kube-system rollout status deployment/kuberay-operator --timeout=5m >/dev/null
say "KubeRay is ready"
