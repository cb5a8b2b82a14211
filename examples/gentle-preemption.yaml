# A queue that ages its jobs and preempts gently, and an elastic Job that fills it. Follow it with deadline-job.yaml.
#
#   kubectl apply -f examples/gentle-preemption.yaml
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: gpu
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: gentle
spec:
  namespaceSelector: {}
  preemption:
    withinClusterQueue: LowerPriority
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: gpu
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 6}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: gentle
spec:
  clusterQueue: gentle
---
apiVersion: kueue.x-k8s.io/v1
kind: WorkloadPriorityClass
metadata:
  name: urgent
value: 1000 # a Job without a class has priority 0
---
apiVersion: pykueue.dev/v1beta1
kind: ClusterQueuePolicy
metadata:
  name: gentle
spec:
  aging: {priorityPerHour: 10}
  preemption: {victimOrder: LeastWorkLost, noticeSeconds: 60, shrinkElasticJobs: true}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  labels:
    kueue.x-k8s.io/queue-name: gentle
  annotations:
    kueue.x-k8s.io/elastic-job: "true"
    pykueue.dev/min-parallelism: "1"
spec:
  parallelism: 6
  completions: 100
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "600"]
          resources:
            limits: {nvidia.com/gpu: 1}
