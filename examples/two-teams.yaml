# Two teams own 4 GPUs each. They are in one cohort, so team A can run a 6-GPU Job by borrowing from team B.
#
#   kubectl apply -f examples/two-teams.yaml
#   kubectl get clusterqueue team-a -o jsonpath='{.status.flavorsUsage}'
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: gpu
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: team-a
spec:
  namespaceSelector: {}
  cohortName: company
  preemption:
    reclaimWithinCohort: Any # take lent GPUs back as soon as a Job here needs them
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
  name: team-a
spec:
  clusterQueue: team-a
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: team-b
spec:
  namespaceSelector: {}
  cohortName: company
  preemption:
    reclaimWithinCohort: Any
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
  name: team-b
spec:
  clusterQueue: team-b
---
# 6 GPUs: 4 of its own and 2 borrowed.
apiVersion: batch/v1
kind: Job
metadata:
  name: borrower
  labels:
    kueue.x-k8s.io/queue-name: team-a
spec:
  parallelism: 3
  completions: 3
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
# Fits beside it. With more than 2 GPUs, it would preempt the borrower.
apiVersion: batch/v1
kind: Job
metadata:
  name: lender
  labels:
    kueue.x-k8s.io/queue-name: team-b
spec:
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "5"]
          resources:
            limits: {nvidia.com/gpu: 2}
