# A Job that would like 6 pods at once, but accepts as few as 2. The queue has 3 GPUs, so it runs 3 at a time.
#
#   kubectl apply -f examples/partial-admission.yaml
#   kubectl get job flexible -o jsonpath='{.spec.parallelism}'
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: gpu
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: small
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: gpu
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 3}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: small
spec:
  clusterQueue: small
---
apiVersion: batch/v1
kind: Job
metadata:
  name: flexible
  labels:
    kueue.x-k8s.io/queue-name: small
  annotations:
    kueue.x-k8s.io/job-min-parallelism: "2"
spec:
  parallelism: 6
  completions: 6
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "4"]
          resources:
            limits: {nvidia.com/gpu: 1}
