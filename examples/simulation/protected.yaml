# A change to queues.yaml: a job on borrowed GPUs has an hour before their owner can take them back.
apiVersion: pykueue.dev/v1beta1
kind: ClusterQueuePolicy
metadata:
  name: research
spec:
  minimumRunTime: {reclaimWithinCohortSeconds: 3600}
---
apiVersion: pykueue.dev/v1beta1
kind: ClusterQueuePolicy
metadata:
  name: product
spec:
  minimumRunTime: {reclaimWithinCohortSeconds: 3600}
