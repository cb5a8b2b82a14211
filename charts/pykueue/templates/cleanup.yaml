{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
{{- $frameworks := include "pykueue.frameworks" . | fromJsonArray }}
{{- if include "pykueue.hooks" . }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pykueue-cleanup
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
  annotations:
    helm.sh/hook: "pre-delete,post-delete"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
{{- end }}
{{- if include "pykueue.hooks" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pykueue-cleanup
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
  annotations:
    helm.sh/hook: "pre-delete,post-delete"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
rules:
- apiGroups: [kueue.x-k8s.io]
  resources: [admissionchecks, clusterqueues, cohorts, localqueues, multikueueclusters, multikueueconfigs, provisioningrequestconfigs, resourceflavors, topologies, workloads, workloadpriorityclasses]
  verbs: [list, get, patch]
- apiGroups: [pykueue.dev]
  resources: [jobarrays]
  verbs: [list, get, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, get, patch]
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "jobset.x-k8s.io/jobset" $frameworks) }}
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "kubeflow.org/jaxjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [jaxjobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "kubeflow.org/mpijob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [mpijobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "kubeflow.org/paddlejob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [paddlejobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "kubeflow.org/pytorchjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "kubeflow.org/tfjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [tfjobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "kubeflow.org/xgboostjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [xgboostjobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "ray.io/raycluster" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "ray.io/rayjob" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "ray.io/rayservice" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayservices]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "sparkoperator.k8s.io/sparkapplication" $frameworks) }}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [list, get, patch]
{{- end }}
{{- if or (has "workload.codeflare.dev/appwrapper" $frameworks) }}
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers]
  verbs: [list, get, patch]
{{- end }}
{{- range .Values.jobKinds }}
- apiGroups: [{{ .resource.group | toJson }}]
  resources: {{ list .resource.plural | toJson }}
  verbs: [list, get, patch]
{{- end }}
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [admissionchecks.kueue.x-k8s.io, clusterqueues.kueue.x-k8s.io, cohorts.kueue.x-k8s.io, localqueues.kueue.x-k8s.io, multikueueclusters.kueue.x-k8s.io, multikueueconfigs.kueue.x-k8s.io, provisioningrequestconfigs.kueue.x-k8s.io, resourceflavors.kueue.x-k8s.io, topologies.kueue.x-k8s.io, workloads.kueue.x-k8s.io, workloadpriorityclasses.kueue.x-k8s.io]
  verbs: [get, patch]
{{- end }}
{{- if include "pykueue.hooks" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pykueue-cleanup
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
  annotations:
    helm.sh/hook: "pre-delete,post-delete"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pykueue-cleanup
subjects:
- kind: ServiceAccount
  name: pykueue-cleanup
  namespace: "{{ .Release.Namespace }}"
{{- end }}
{{- if include "pykueue.hooks" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pykueue-cleanup
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
  annotations:
    helm.sh/hook: "pre-delete,post-delete"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
rules:
- apiGroups: [""]
  resources: [secrets, serviceaccounts]
  verbs: [list, delete]
{{- end }}
{{- if include "pykueue.hooks" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pykueue-cleanup
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
  annotations:
    helm.sh/hook: "pre-delete,post-delete"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pykueue-cleanup
subjects:
- kind: ServiceAccount
  name: pykueue-cleanup
  namespace: "{{ .Release.Namespace }}"
{{- end }}
{{- if include "pykueue.hooks" . }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pykueue-uninstall-check
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 900
  template:
    spec:
      serviceAccountName: pykueue-cleanup
      securityContext: {{ .Values.podSecurityContext | toJson }}
      {{- if .Values.affinity }}
      affinity: {{ .Values.affinity | toJson }}
      {{- end }}
      {{- if .Values.imagePullSecrets }}
      imagePullSecrets: {{ .Values.imagePullSecrets | toJson }}
      {{- end }}
      {{- if .Values.nodeSelector }}
      nodeSelector: {{ .Values.nodeSelector | toJson }}
      {{- end }}
      {{- if .Values.priorityClassName }}
      priorityClassName: {{ .Values.priorityClassName | toJson }}
      {{- end }}
      {{- if .Values.tolerations }}
      tolerations: {{ .Values.tolerations | toJson }}
      {{- end }}
      containers:
      - name: manager
        image: {{ required "image is not set; build one from the Dockerfile" .Values.image | toJson }}
        imagePullPolicy: {{ .Values.imagePullPolicy | toJson }}
        command: [pykueue]
        {{- if .Values.extraEnv }}
        env: {{ .Values.extraEnv | toJson }}
        {{- end }}
        resources: {{ .Values.resources | toJson }}
        args: [uninstall, "--check", "--namespace={{ .Release.Namespace }}"]
        securityContext: {{ .Values.containerSecurityContext | toJson }}
        terminationMessagePolicy: FallbackToLogsOnError
      restartPolicy: Never
{{- end }}
{{- if include "pykueue.hooks" . }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pykueue-cleanup
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 900
  template:
    spec:
      serviceAccountName: pykueue-cleanup
      securityContext: {{ .Values.podSecurityContext | toJson }}
      {{- if .Values.affinity }}
      affinity: {{ .Values.affinity | toJson }}
      {{- end }}
      {{- if .Values.imagePullSecrets }}
      imagePullSecrets: {{ .Values.imagePullSecrets | toJson }}
      {{- end }}
      {{- if .Values.nodeSelector }}
      nodeSelector: {{ .Values.nodeSelector | toJson }}
      {{- end }}
      {{- if .Values.priorityClassName }}
      priorityClassName: {{ .Values.priorityClassName | toJson }}
      {{- end }}
      {{- if .Values.tolerations }}
      tolerations: {{ .Values.tolerations | toJson }}
      {{- end }}
      containers:
      - name: manager
        image: {{ required "image is not set; build one from the Dockerfile" .Values.image | toJson }}
        imagePullPolicy: {{ .Values.imagePullPolicy | toJson }}
        command: [pykueue]
        {{- if .Values.extraEnv }}
        env: {{ .Values.extraEnv | toJson }}
        {{- end }}
        resources: {{ .Values.resources | toJson }}
        args: [uninstall, "--leftovers", "--namespace={{ .Release.Namespace }}"]
        securityContext: {{ .Values.containerSecurityContext | toJson }}
        terminationMessagePolicy: FallbackToLogsOnError
      restartPolicy: Never
{{- end }}
