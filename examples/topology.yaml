# Six pods that should share a block. They need two nodes, so ranks 0 to 3 go to node-1, and 4 and 5 to node-2.
#
#   kubectl apply -f examples/topology.yaml
#   kubectl get pods --output=wide
#
# Then fail a node. Its two pods start again on node-3, and the other four keep running.
#
#   kubectl taint node node-2 broken:NoExecute
apiVersion: kueue.x-k8s.io/v1
kind: Topology
metadata:
  name: data-center
spec:
  levels:
    - nodeLabel: pykueue.dev/block
    - nodeLabel: pykueue.dev/rack
    - nodeLabel: kubernetes.io/hostname
---
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata:
  name: networked
spec:
  nodeLabels:
    kubernetes.io/os: linux
  topologyName: data-center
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
        - name: networked
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 16}
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
metadata:
  name: training
spec:
  clusterQueue: training
---
apiVersion: batch/v1
kind: Job
metadata:
  name: close-together
  labels:
    kueue.x-k8s.io/queue-name: training
spec:
  completionMode: Indexed
  parallelism: 6
  completions: 6
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-preferred-topology: pykueue.dev/block
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, 10m]
          resources:
            limits: {nvidia.com/gpu: 1}
