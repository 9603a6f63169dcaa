apiVersion: apps/v1
kind: Deployment
metadata:
  name: small-operator
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {app: small-operator}
  template:
    metadata:
      labels: {app: small-operator}
      annotations: {greeting: {{ .Values.greeting | quote }}}
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: operator
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
