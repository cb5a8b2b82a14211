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
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pykueue
        app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
        app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
        control-plane: controller-manager
      annotations:
        pykueue.dev/settings: {{ include "pykueue.checksum" . | toJson }}
    spec:
      serviceAccountName: kueue-controller-manager
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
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
        args:
        - controller
        - "--config=/etc/pykueue/settings/controller_manager_config.yaml"
        {{- if .Values.jobKinds }}
        - "--job-kind=/etc/pykueue/settings/job_kinds.yaml"
        {{- end }}
        - "--log-level"
        - {{ .Values.logLevel | toJson }}
        ports:
        - name: health
          containerPort: 8081
          protocol: TCP
        - name: webhook
          containerPort: 9443
          protocol: TCP
        - name: metrics
          containerPort: 8443
          protocol: TCP
        - name: visibility
          containerPort: 8082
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
        {{- range .Values.extraVolumeMounts }}
        - {{ . | toJson }}
        {{- end }}
        resources: {{ .Values.resources | toJson }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: pykueue
            control-plane: controller-manager
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: pykueue
            control-plane: controller-manager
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
      {{- range .Values.extraVolumes }}
      - {{ . | toJson }}
      {{- end }}
