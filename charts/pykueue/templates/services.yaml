{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
---
apiVersion: v1
kind: Service
metadata:
  name: kueue-webhook-service
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: pykueue
    control-plane: controller-manager
  ports:
  - name: https
    port: 443
    protocol: TCP
    targetPort: webhook
---
apiVersion: v1
kind: Service
metadata:
  name: kueue-visibility-server
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
    app.kubernetes.io/component: visibility
spec:
  selector:
    app.kubernetes.io/name: pykueue
    control-plane: controller-manager
  ports:
  - name: https
    port: 443
    protocol: TCP
    targetPort: visibility
---
apiVersion: v1
kind: Service
metadata:
  name: kueue-controller-manager-metrics-service
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: pykueue
    control-plane: controller-manager
  ports:
  - name: https
    port: 8443
    protocol: TCP
    targetPort: metrics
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
    bearerTokenFile: "/var/run/secrets/kubernetes.io/serviceaccount/token"
    tlsConfig:
      serverName: "kueue-controller-manager-metrics-service.{{ .Release.Namespace }}.svc"
      ca:
        secret:
          name: {{ ternary "pykueue-serving-cert" "kueue-webhook-server-cert" .Values.certManager.enabled | toJson }}
          key: ca.crt
{{- end }}
