# A lab with two kinds of GPU, each at its price. Its users may submit jobs, and see what the lab has used.
#
#   kubectl apply -f examples/usage.yaml
#   pykueue submit -n lab --as ada --as-group lab --image busybox --gpu 4 --label project=fold --wait -- sleep 9
#   pykueue usage --by user,flavor --resource nvidia.com/gpu
apiVersion: v1
kind: Namespace
metadata:
  name: lab
---
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: h100
  annotations:
    pykueue.dev/prices: nvidia.com/gpu=4 # for an hour of one GPU
---
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: t4
  annotations:
    pykueue.dev/prices: nvidia.com/gpu=0.5
---
apiVersion: kueue.x-k8s.io/v1
kind: ClusterQueue
metadata:
  name: lab
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: lab}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: t4
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 2}
        - name: h100
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: default
  namespace: lab
spec:
  clusterQueue: lab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: users
  namespace: lab
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-batch-user-role}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: lab}
