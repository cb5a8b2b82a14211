# One job at a time for each user, and 100 GPU-hours a month, in the default queue of `pykueue up`.
#
#   kubectl apply -f examples/users.yaml
#   pykueue explain localqueue/default
#   pykueue list budget
apiVersion: pykueue.dev/v1beta1
kind: LocalQueuePolicy
metadata:
  name: default # that of its LocalQueue
spec:
  timeLimit: {defaultSeconds: 3600}
  perUser:
    maxRunning: 1
    maxWaiting: 10
    order: RecentUsage
    overrides:
      - {name: alice, maxRunning: 3}
---
apiVersion: pykueue.dev/v1beta1
kind: Budget
metadata:
  name: lab
spec:
  scope: {clusterQueue: default}
  resource: nvidia.com/gpu
  hours: "100"
  period: Month
  whenSpent: Hold
