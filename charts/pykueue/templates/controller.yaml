{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kueue-manager-config
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
data:
  controller_manager_config.yaml: {{ include "pykueue.config" . | toJson }}
  job_kinds.yaml: {{ include "pykueue.jobKinds" . | toJson }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kueue-controller-manager
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pykueue
      control-plane: controller-manager
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kueue-controller-manager
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
spec:
  replicas: {{ .Values.replicas | toJson }}
  selector:
    matchLabels:
      app.kubernetes.io/name: pykueue
      control-plane: controller-manager
  strategy: {{ ternary (ternary (first (fromJsonArray `[{"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}]`)) (first (fromJsonArray `[{"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}}]`)) (empty (or (.Values.hostNetwork) (.Values.historyClaim)))) (.Values.strategy) (empty (.Values.strategy)) | toJson }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pykueue
        app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
        app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
        control-plane: controller-manager
      annotations: {{ merge (dict "pykueue.dev/settings" (include "pykueue.checksum" .)) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: kueue-controller-manager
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
        args:
        - controller
        - "--config=/etc/pykueue/settings/controller_manager_config.yaml"
        {{- if .Values.jobKinds }}
        - "--job-kind=/etc/pykueue/settings/job_kinds.yaml"
        {{- end }}
        {{- if include "pykueue.gatesFlag" . }}
        - {{ include "pykueue.gatesFlag" . | toJson }}
        {{- end }}
        - "--history-file=/var/lib/pykueue/history.sqlite"
        - "--log-level"
        - {{ .Values.logLevel | toJson }}
        ports:
        - name: health
          containerPort: {{ .Values.ports.health | default ((.Values.config.health | default dict).healthProbeBindAddress | toString | regexFind "[0-9]+$" | int) | default 8081 | int | toJson }}
          protocol: TCP
        - name: webhook
          containerPort: {{ .Values.ports.webhook | default ((.Values.config.webhook | default dict).port | toString | regexFind "[0-9]+$" | int) | default 9443 | int | toJson }}
          protocol: TCP
        - name: metrics
          containerPort: {{ .Values.ports.metrics | default ((.Values.config.metrics | default dict).bindAddress | toString | regexFind "[0-9]+$" | int) | default 8443 | int | toJson }}
          protocol: TCP
        livenessProbe:
          httpGet:
            path: "/healthz"
            port: health
          timeoutSeconds: 5
          periodSeconds: 20
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: "/readyz"
            port: health
          timeoutSeconds: 5
          periodSeconds: 5
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        volumeMounts:
        - name: settings
          mountPath: "/etc/pykueue/settings"
          readOnly: true
        {{- if .Values.certManager.enabled }}
        - name: tls
          mountPath: "/etc/pykueue/tls"
          readOnly: true
        {{- end }}
        - name: tmp
          mountPath: "/tmp"
        - name: history
          mountPath: "/var/lib/pykueue"
        {{- range .Values.extraVolumeMounts }}
        - {{ . | toJson }}
        {{- end }}
        securityContext: {{ .Values.containerSecurityContext | toJson }}
        terminationMessagePolicy: FallbackToLogsOnError
      {{- if .Values.hostNetwork }}
      hostNetwork: {{ .Values.hostNetwork | toJson }}
      {{- end }}
      dnsPolicy: {{ ternary (ternary ("ClusterFirst") ("ClusterFirstWithHostNet") (empty (.Values.hostNetwork))) (.Values.dnsPolicy) (empty (.Values.dnsPolicy)) | toJson }}
      topologySpreadConstraints: {{ ternary (first (fromJsonArray `[[{"topologyKey": "kubernetes.io/hostname", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": {"app.kubernetes.io/name": "pykueue", "control-plane": "controller-manager"}}}, {"topologyKey": "topology.kubernetes.io/zone", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": {"app.kubernetes.io/name": "pykueue", "control-plane": "controller-manager"}}}]]`)) (.Values.topologySpreadConstraints) (empty (.Values.topologySpreadConstraints)) | toJson }}
      volumes:
      - name: settings
        configMap:
          name: kueue-manager-config
      {{- if .Values.certManager.enabled }}
      - name: tls
        secret:
          secretName: pykueue-serving-cert
      {{- end }}
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: "16Mi"
      {{- if .Values.historyClaim }}
      - name: history
        persistentVolumeClaim:
          claimName: {{ .Values.historyClaim | toJson }}
      {{- end }}
      {{- if not (.Values.historyClaim) }}
      - name: history
        emptyDir: {}
      {{- end }}
      {{- range .Values.extraVolumes }}
      - {{ . | toJson }}
      {{- end }}
