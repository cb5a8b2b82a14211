# Written by `make generate` from src/pykueue/deploy. Do not edit.
# Required: an image built from the Dockerfile.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []
# The controller's Configuration.
config:
  apiVersion: config.kueue.x-k8s.io/v1
  kind: Configuration
# Descriptions of more kinds of job to queue.
jobKinds: []
# Serve Kueue's older API too. Null: where it is served already.
serveV1beta1: null
logLevel: info
replicas: 2
resources:
  requests:
    cpu: "500m"
    memory: "512Mi"
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraVolumes: []
extraVolumeMounts: []
certManager:
  # Have cert-manager issue the certificate, not the controller.
  enabled: false
  # Its issuer. Empty: a self-signed authority.
  issuerRef: {}
serviceMonitor:
  # Have the Prometheus Operator scrape the controller.
  enabled: false
  # A `release` label, if Prometheus selects monitors by one.
  release: ""
