# After policies.yaml. `wide` needs all 4 GPUs and gets a reserved start. `short` passes it, and `long` may not.
#
#   kubectl apply -f examples/backfill-jobs.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: wide
  labels:
    kueue.x-k8s.io/queue-name: training
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "10"]
          resources:
            limits: {nvidia.com/gpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: long
  labels:
    kueue.x-k8s.io/queue-name: training
    kueue.x-k8s.io/priority-class: filler
    kueue.x-k8s.io/max-exec-time-seconds: "3600"
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "10"]
          resources:
            limits: {nvidia.com/gpu: 2}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: short
  labels:
    kueue.x-k8s.io/queue-name: training
    kueue.x-k8s.io/priority-class: filler
    kueue.x-k8s.io/max-exec-time-seconds: "20"
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "10"]
          resources:
            limits: {nvidia.com/gpu: 2}
