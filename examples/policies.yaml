# A queue of 4 GPUs that backfills, and a Job that takes 2 of them. Follow it with backfill-jobs.yaml.
#
#   kubectl apply -f examples/policies.yaml
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: gpu
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: training
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: gpu
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 4}
---
apiVersion: pykueue.dev/v1beta1
kind: ClusterQueuePolicy
metadata:
  name: training # that of its ClusterQueue
spec:
  backfill: {}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: training
spec:
  clusterQueue: training
---
apiVersion: pykueue.dev/v1beta1
kind: LocalQueuePolicy
metadata:
  name: training # that of its LocalQueue
spec:
  maxRunning: 3
  timeLimit: {defaultSeconds: 120, maxSeconds: 3600}
---
apiVersion: kueue.x-k8s.io/v1
kind: WorkloadPriorityClass
metadata:
  name: filler
value: -1 # behind the Jobs without a class
---
apiVersion: batch/v1
kind: Job
metadata:
  name: steady
  labels:
    kueue.x-k8s.io/queue-name: training
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "30"]
          resources:
            limits: {nvidia.com/gpu: 2}
