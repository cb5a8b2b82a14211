# One Job prepares, an array of six points follows, two at a time, and a report comes last however those end.
#
#   kubectl apply -f examples/pipeline.yaml
#   pykueue jobs
apiVersion: batch/v1
kind: Job
metadata:
  name: prepare
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "1"]}
---
apiVersion: pykueue.dev/v1beta1
kind: JobArray
metadata:
  name: sweep
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    pykueue.dev/after: job/prepare
spec:
  indexes: 0-50:10
  maxRunning: 2
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sh, -c, "echo point $PYKUEUE_INDEX"]
              resources:
                requests: {cpu: 1}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: report
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    pykueue.dev/after-any: jobarray/sweep
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [echo, done]}
