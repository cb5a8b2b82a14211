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
{{- if and (.Values.aggregatedApis.enabled) (dig "VisibilityOnDemand" (dig "VisibilityOnDemand" true (.Values.config.featureGates | default dict)) .Values.featureGates) }}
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
    targetPort: webhook
{{- end }}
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
