{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
{{- if .Values.certManager.enabled }}
{{- if not (.Values.certManager.issuerRef) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: pykueue-self-signed
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
{{- if .Values.certManager.enabled }}
{{- if not (.Values.certManager.issuerRef) }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: pykueue-authority
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  isCA: true
  commonName: pykueue
  duration: "87600h0m0s"
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  secretName: pykueue-authority
  issuerRef:
    name: pykueue-self-signed
{{- end }}
{{- end }}
{{- if .Values.certManager.enabled }}
{{- if not (.Values.certManager.issuerRef) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: pykueue-authority
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  ca:
    secretName: pykueue-authority
{{- end }}
{{- end }}
{{- if .Values.certManager.enabled }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: pykueue-serving-cert
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  dnsNames: ["kueue-webhook-service.{{ .Release.Namespace }}.svc", "kueue-visibility-server.{{ .Release.Namespace }}.svc", "kueue-controller-manager-metrics-service.{{ .Release.Namespace }}.svc"]
  secretName: pykueue-serving-cert
  issuerRef: {{ ternary (first (fromJsonArray `[{"name": "pykueue-authority"}]`)) (.Values.certManager.issuerRef) (empty (.Values.certManager.issuerRef)) | toJson }}
{{- end }}
