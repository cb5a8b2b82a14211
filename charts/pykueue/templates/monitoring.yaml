{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pykueue-metrics-reader
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
automountServiceAccountToken: false
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pykueue-metrics-reader
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kueue-metrics-reader
subjects:
- kind: ServiceAccount
  name: pykueue-metrics-reader
  namespace: "{{ .Release.Namespace }}"
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Secret
metadata:
  name: pykueue-metrics-reader
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
  annotations:
    kubernetes.io/service-account.name: pykueue-metrics-reader
type: kubernetes.io/service-account-token
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: pykueue
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
    {{- if .Values.serviceMonitor.release }}
    release: {{ .Values.serviceMonitor.release | toJson }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pykueue
      app.kubernetes.io/component: metrics
  endpoints:
  - port: https
    scheme: https
    honorLabels: true
    authorization:
      type: Bearer
      credentials:
        name: pykueue-metrics-reader
        key: token
    tlsConfig:
      serverName: "kueue-controller-manager-metrics-service.{{ .Release.Namespace }}.svc"
      ca:
        secret:
          name: {{ ternary ("kueue-webhook-server-cert") ("pykueue-serving-cert") (empty (.Values.certManager.enabled)) | toJson }}
          key: ca.crt
{{- end }}
