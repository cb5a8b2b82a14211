# Takes four pods from the elastic Job of gentle-preemption.yaml, which grows back once this one has finished.
#
#   kubectl apply -f examples/gentle-preemption.yaml
#   kubectl apply -f examples/deadline-job.yaml
#   kubectl get pods --watch
apiVersion: batch/v1
kind: Job
metadata:
  name: deadline
  labels:
    kueue.x-k8s.io/queue-name: gentle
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
          command: [sleep, "2"]
          resources:
            limits: {nvidia.com/gpu: 2}
