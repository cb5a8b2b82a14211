# Preempts the routine Job of priorities.yaml, which starts again once this one has finished.
#
#   kubectl apply -f examples/priorities.yaml
#   kubectl apply -f examples/urgent-job.yaml
#   kubectl get jobs --watch
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  labels:
    kueue.x-k8s.io/queue-name: by-priority
    kueue.x-k8s.io/priority-class: urgent
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "4"]
          resources:
            limits: {nvidia.com/gpu: 2}
