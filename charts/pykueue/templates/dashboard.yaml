{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
{{- $frameworks := include "pykueue.frameworks" . | fromJsonArray }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pykueue-dashboard
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pykueue-dashboard
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
rules:
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues, cohorts, localqueues, multikueueclusters, multikueueconfigs, resourceflavors, workloads]
  verbs: [list, watch]
- apiGroups: [pykueue.dev]
  resources: [budgets, clusterqueuepolicies, jobarrays, localqueuepolicies, reservations]
  verbs: [list, watch]
- apiGroups: [pykueue.dev]
  resources: [usagerecords, usagetotals]
  verbs: [list]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: [explain.pykueue.dev]
  resources: [workloadoutlines]
  verbs: [list]
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "jobset.x-k8s.io/jobset" $frameworks) }}
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [list, watch]
{{- end }}
{{- if or (has "kubeflow.org/jaxjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [jaxjobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "kubeflow.org/mpijob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [mpijobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "kubeflow.org/paddlejob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [paddlejobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "kubeflow.org/pytorchjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "kubeflow.org/tfjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [tfjobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "kubeflow.org/xgboostjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [xgboostjobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "ray.io/raycluster" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [list, watch]
{{- end }}
{{- if or (has "ray.io/rayjob" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: [list, watch]
{{- end }}
{{- if or (has "ray.io/rayservice" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayservices]
  verbs: [list, watch]
{{- end }}
{{- if or (has "sparkoperator.k8s.io/sparkapplication" $frameworks) }}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [list, watch]
{{- end }}
{{- if or (has "workload.codeflare.dev/appwrapper" $frameworks) }}
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers]
  verbs: [list, watch]
{{- end }}
{{- if or (has "pod" $frameworks) (has "deployment" $frameworks) (has "statefulset" $frameworks) (has "leaderworkerset.x-k8s.io/leaderworkerset" $frameworks) }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- end }}
- apiGroups: [explain.pykueue.dev]
  resources: [jobs/explanation, workloads/explanation]
  verbs: [get]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pykueue-dashboard
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pykueue-dashboard
subjects:
- kind: ServiceAccount
  name: pykueue-dashboard
  namespace: "{{ .Release.Namespace }}"
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: pykueue-dashboard
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
    app.kubernetes.io/component: dashboard
spec:
  selector:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/component: dashboard
  ports:
  - name: {{ ternary ("http") ("https") (empty (.Values.dashboard.tlsSecretName)) | toJson }}
    port: {{ ternary (first (fromJsonArray `[80]`)) (first (fromJsonArray `[443]`)) (empty (.Values.dashboard.tlsSecretName)) | toJson }}
    protocol: TCP
    targetPort: web
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pykueue-dashboard
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
    app.kubernetes.io/component: dashboard
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pykueue
      app.kubernetes.io/component: dashboard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pykueue
        app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
        app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
        app.kubernetes.io/component: dashboard
    spec:
      serviceAccountName: pykueue-dashboard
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
      - name: dashboard
        image: {{ required "image is not set; build one from the Dockerfile" .Values.image | toJson }}
        imagePullPolicy: {{ .Values.imagePullPolicy | toJson }}
        command: [pykueue]
        {{- if or (.Values.dashboard.oidc.clientSecretName) (.Values.extraEnv) }}
        env:
        {{- if .Values.dashboard.oidc.clientSecretName }}
        - name: PYKUEUE_OIDC_CLIENT_SECRET
          valueFrom:
            secretKeyRef:
              name: {{ .Values.dashboard.oidc.clientSecretName | toJson }}
              key: clientSecret
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ . | toJson }}
        {{- end }}
        {{- end }}
        resources: {{ .Values.dashboard.resources | toJson }}
        args:
        - dashboard
        - "--shared"
        - "--port=8080"
        {{- if or (.Values.dashboard.tlsSecretName) (.Values.dashboard.behindProxy) }}
        - "--address=*"
        {{- end }}
        {{- if .Values.dashboard.behindProxy }}
        - "--behind-proxy"
        {{- end }}
        {{- if .Values.dashboard.tlsSecretName }}
        - "--tls-cert-file=/etc/pykueue/tls/tls.crt"
        {{- end }}
        {{- if .Values.dashboard.tlsSecretName }}
        - "--tls-private-key-file=/etc/pykueue/tls/tls.key"
        {{- end }}
        {{- if .Values.dashboard.oidc.caConfigMapName }}
        - "--oidc-ca-file=/etc/pykueue/oidc/ca.crt"
        {{- end }}
        {{- if .Values.dashboard.url }}
        - {{ print "--url=" .Values.dashboard.url | toJson }}
        {{- end }}
        {{- if .Values.dashboard.sessionLifetime }}
        - {{ print "--session-lifetime=" .Values.dashboard.sessionLifetime | toJson }}
        {{- end }}
        {{- if .Values.dashboard.oidc.issuerUrl }}
        - {{ print "--oidc-issuer-url=" .Values.dashboard.oidc.issuerUrl | toJson }}
        {{- end }}
        {{- if .Values.dashboard.oidc.clientId }}
        - {{ print "--oidc-client-id=" .Values.dashboard.oidc.clientId | toJson }}
        {{- end }}
        {{- if .Values.dashboard.oidc.scopes }}
        - {{ print "--oidc-scopes=" .Values.dashboard.oidc.scopes | toJson }}
        {{- end }}
        {{- if .Values.dashboard.oidc.usernameClaim }}
        - {{ print "--oidc-username-claim=" .Values.dashboard.oidc.usernameClaim | toJson }}
        {{- end }}
        {{- if .Values.dashboard.oidc.usernamePrefix }}
        - {{ print "--oidc-username-prefix=" .Values.dashboard.oidc.usernamePrefix | toJson }}
        {{- end }}
        {{- if .Values.dashboard.oidc.groupsClaim }}
        - {{ print "--oidc-groups-claim=" .Values.dashboard.oidc.groupsClaim | toJson }}
        {{- end }}
        {{- if .Values.dashboard.oidc.groupsPrefix }}
        - {{ print "--oidc-groups-prefix=" .Values.dashboard.oidc.groupsPrefix | toJson }}
        {{- end }}
        ports:
        - name: web
          containerPort: 8080
          protocol: TCP
        {{- if or (.Values.dashboard.tlsSecretName) (.Values.dashboard.behindProxy) }}
        readinessProbe:
          httpGet:
            path: "/healthz"
            port: web
            scheme: {{ ternary ("HTTP") ("HTTPS") (empty (.Values.dashboard.tlsSecretName)) | toJson }}
          timeoutSeconds: 5
        {{- end }}
        {{- if or (.Values.dashboard.tlsSecretName) (.Values.dashboard.behindProxy) }}
        livenessProbe:
          httpGet:
            path: "/healthz"
            port: web
            scheme: {{ ternary ("HTTP") ("HTTPS") (empty (.Values.dashboard.tlsSecretName)) | toJson }}
          timeoutSeconds: 5
          failureThreshold: 6
        {{- end }}
        volumeMounts:
        - name: tmp
          mountPath: "/tmp"
        {{- if .Values.dashboard.tlsSecretName }}
        - name: tls
          mountPath: "/etc/pykueue/tls"
          readOnly: true
        {{- end }}
        {{- if .Values.dashboard.oidc.caConfigMapName }}
        - name: oidc
          mountPath: "/etc/pykueue/oidc"
          readOnly: true
        {{- end }}
        securityContext: {{ .Values.containerSecurityContext | toJson }}
        terminationMessagePolicy: FallbackToLogsOnError
      volumes:
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: "16Mi"
      {{- if .Values.dashboard.tlsSecretName }}
      - name: tls
        secret:
          secretName: {{ .Values.dashboard.tlsSecretName | toJson }}
      {{- end }}
      {{- if .Values.dashboard.oidc.caConfigMapName }}
      - name: oidc
        configMap:
          name: {{ .Values.dashboard.oidc.caConfigMapName | toJson }}
      {{- end }}
{{- end }}
