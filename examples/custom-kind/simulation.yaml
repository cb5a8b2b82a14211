apiVersion: example.com/v1
kind: Simulation
metadata:
  name: tides
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  mesh: {cells: 4096, refine: [coast]}
  coordinator:
    spec:
      containers:
      - {name: main, image: busybox, resources: {requests: {cpu: 500m}}}
  regions:
  - name: north
    solvers: 2
    bounds: [50, 60]
    template:
      spec:
        containers:
        - {name: main, image: busybox, resources: {requests: {cpu: "1"}}}
