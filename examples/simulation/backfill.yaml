# A change to queues.yaml: big jobs keep their turn, and small ones pass only if they cannot delay them.
apiVersion: pykueue.dev/v1beta1
kind: ClusterQueuePolicy
metadata:
  name: research
spec:
  backfill: {}
---
apiVersion: pykueue.dev/v1beta1
kind: ClusterQueuePolicy
metadata:
  name: product
spec:
  backfill: {}
