# Two teams that lend each other their idle GPUs. From this folder:
#
#   pykueue simulate --queues queues.yaml --jobs jobs.csv
#   pykueue simulate --queues queues.yaml --change backfill.yaml --change protected.yaml --generate 3000 --html report.html
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: gpu
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: research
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
            - {name: nvidia.com/gpu, nominalQuota: 32}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: research
spec:
  clusterQueue: research
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: product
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
            - {name: nvidia.com/gpu, nominalQuota: 16}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: product
spec:
  clusterQueue: product
