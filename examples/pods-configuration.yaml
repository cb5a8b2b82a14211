# Queue plain pods and the serving kinds as well as Jobs. A kind whose CRD is missing is picked up once it is installed.
#
#   pykueue up --config examples/pods-configuration.yaml
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
integrations:
  frameworks: [batch/job, pod, deployment, statefulset, leaderworkerset.x-k8s.io/leaderworkerset]
