# An ordinary Job with one more label. It is held until its queue has quota for all of its pods, and then runs.
#
#   kubectl apply -f examples/first-job.yaml
#   kubectl get kwl --watch
apiVersion: batch/v1
kind: Job
metadata:
  name: first-job
  labels:
    kueue.x-k8s.io/queue-name: default # a LocalQueue in the Job's namespace; `pykueue up` makes this one
spec:
  parallelism: 3
  completions: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "5"]
          resources:
            requests: {cpu: 1, memory: 1Gi}
