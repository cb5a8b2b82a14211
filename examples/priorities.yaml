# A queue in which higher priority preempts, and a routine Job that fills it. Follow it with urgent-job.yaml.
#
#   kubectl apply -f examples/priorities.yaml
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: gpu
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: by-priority
spec:
  namespaceSelector: {}
  preemption:
    withinClusterQueue: LowerPriority
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: gpu
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: by-priority
spec:
  clusterQueue: by-priority
---
apiVersion: kueue.x-k8s.io/v1
kind: WorkloadPriorityClass
metadata:
  name: urgent
value: 1000 # a Job without a class has priority 0
---
apiVersion: batch/v1
kind: Job
metadata:
  name: routine
  labels:
    kueue.x-k8s.io/queue-name: by-priority
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "15"]
          resources:
            limits: {nvidia.com/gpu: 2}
