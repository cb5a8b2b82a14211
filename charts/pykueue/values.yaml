# Written by `make generate` from src/pykueue/deploy. Do not edit.
# Required: an image built from the Dockerfile.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []
# The controller's Configuration.
config:
  apiVersion: config.kueue.x-k8s.io/v1
  kind: Configuration
# Gates beside those in `config`.
featureGates: {}
# Descriptions of more kinds of job to queue.
jobKinds: []
# Serve Kueue's older API too. Null: where it is served already.
serveV1beta1: null
aggregatedApis:
  # Serve the visibility and explain APIs.
  enabled: true
  # Make their RoleBinding in kube-system. If not, make it yourself.
  authReaderRoleBinding: true
# The pods' ports. 0: as `config` says, or else the default.
ports:
  # The only one that the API server must reach. Default: 9443.
  webhook: 0
  # Default: 8443.
  metrics: 0
  # Default: 8081.
  health: 0
# For an API server that has no route to pods.
hostNetwork: false
dnsPolicy: ""
logLevel: info
replicas: 2
resources:
  requests:
    cpu: "500m"
    memory: "512Mi"
# The Deployment's. Empty: one replica at a time.
strategy: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# Empty: over nodes and zones.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# A PersistentVolumeClaim for the past runs of a single replica. Empty: an emptyDir.
historyClaim: ""
extraEnv: []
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
dashboard:
  # Serve it. Without TLS or a proxy, only to port-forward.
  enabled: false
  # The address that people open.
  url: ""
  # A kubernetes.io/tls Secret to serve TLS with.
  tlsSecretName: ""
  # Serve plain HTTP to a proxy that serves TLS at `url`.
  behindProxy: false
  # Empty: 8h.
  sessionLifetime: ""
  oidc:
    # The provider. Empty: people sign in with a Kubernetes token.
    issuerUrl: ""
    clientId: ""
    # A Secret with the key `clientSecret`.
    clientSecretName: ""
    # A ConfigMap with the provider's `ca.crt`.
    caConfigMapName: ""
    # Empty: openid,email,profile.
    scopes: ""
    # Only if the API server does not trust the provider.
    usernameClaim: ""
    usernamePrefix: ""
    groupsClaim: ""
    groupsPrefix: ""
  resources:
    requests:
      cpu: "100m"
      memory: "256Mi"
# Helm's hooks for uninstalling. Null: all but `helm template` have them.
uninstallHooks: null
