# A queue of 4 GPUs that has 8 at night, and is closed for maintenance every Sunday from 6:00 to 8:00 in Berlin.
#
#   kubectl apply -f examples/calendar.yaml
#   pykueue list reservation
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: gpu
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: lab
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
  name: lab # that of its ClusterQueue
spec:
  quotas:
    - flavor: gpu
      resource: nvidia.com/gpu
      nominalQuota: 8
      during: {hours: "20:00-06:00", timeZone: Europe/Berlin}
---
apiVersion: pykueue.dev/v1beta1
kind: Reservation
metadata:
  name: lab-maintenance
spec:
  from: {clusterQueue: lab}
  start: "2026-01-04T06:00:00+01:00"
  end: "2026-01-04T08:00:00+01:00"
  repeat: {schedule: "0 6 * * SUN", timeZone: Europe/Berlin}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: lab
spec:
  clusterQueue: lab
---
apiVersion: pykueue.dev/v1beta1
kind: LocalQueuePolicy
metadata:
  name: lab # that of its LocalQueue
spec:
  timeLimit: {defaultSeconds: 3600} # a job without a limit would run into the maintenance, and never start
