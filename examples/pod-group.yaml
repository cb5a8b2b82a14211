# Two plain pods that are admitted together. Neither starts until both exist and there is quota for both.
# It needs `pod` in integrations.frameworks of the Configuration:
#
#   pykueue up --config examples/pods-configuration.yaml
#   kubectl apply -f examples/pod-group.yaml
#   kubectl get kwl pair --watch
apiVersion: v1
kind: Pod
metadata:
  name: driver
  labels:
    kueue.x-k8s.io/queue-name: default
    kueue.x-k8s.io/pod-group-name: pair # also the name of the Workload
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "2"
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: busybox
      command: [sleep, "2"]
      resources:
        requests: {cpu: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker
  labels:
    kueue.x-k8s.io/queue-name: default
    kueue.x-k8s.io/pod-group-name: pair
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "2"
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: busybox
      command: [sleep, "2"]
      resources:
        requests: {cpu: 4} # another shape, and so another pod set
