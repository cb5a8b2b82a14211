# A Job that can be resized while it runs. New pods wait for quota, and the running ones are not disturbed.
#
#   kubectl apply -f examples/elastic-job.yaml
#   kubectl patch job elastic --patch '{"spec": {"parallelism": 4}}'
#   kubectl get kwl
apiVersion: batch/v1
kind: Job
metadata:
  name: elastic
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    kueue.x-k8s.io/elastic-job: "true"
spec:
  parallelism: 2
  completions: 100
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "600"]
          resources:
            requests: {cpu: 2}
