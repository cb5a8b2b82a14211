{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
{{- if and (.Values.aggregatedApis.enabled) (dig "VisibilityOnDemand" (dig "VisibilityOnDemand" true (.Values.config.featureGates | default dict)) .Values.featureGates) }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.visibility.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  group: visibility.kueue.x-k8s.io
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    namespace: "{{ .Release.Namespace }}"
    name: kueue-visibility-server
    port: 443
{{- end }}
{{- if and (.Values.aggregatedApis.enabled) (dig "VisibilityOnDemand" (dig "VisibilityOnDemand" true (.Values.config.featureGates | default dict)) .Values.featureGates) }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta2.visibility.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  group: visibility.kueue.x-k8s.io
  version: v1beta2
  groupPriorityMinimum: 100
  versionPriority: 99
  service:
    namespace: "{{ .Release.Namespace }}"
    name: kueue-visibility-server
    port: 443
{{- end }}
{{- if and (.Values.aggregatedApis.enabled) (dig "VisibilityOnDemand" (dig "VisibilityOnDemand" true (.Values.config.featureGates | default dict)) .Values.featureGates) }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.visibility.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  group: visibility.kueue.x-k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 98
  service:
    namespace: "{{ .Release.Namespace }}"
    name: kueue-visibility-server
    port: 443
{{- end }}
{{- if and (.Values.aggregatedApis.enabled) (dig "VisibilityOnDemand" (dig "VisibilityOnDemand" true (.Values.config.featureGates | default dict)) .Values.featureGates) }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.explain.pykueue.dev
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  group: explain.pykueue.dev
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    namespace: "{{ .Release.Namespace }}"
    name: kueue-visibility-server
    port: 443
{{- end }}
