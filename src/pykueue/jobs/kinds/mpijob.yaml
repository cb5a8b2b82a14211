apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: kubeflow.org, version: v2beta1, kind: MPIJob, plural: mpijobs}
suspend: spec.runPolicy.suspend
podSets:
- {at: spec.mpiReplicaSpecs.Launcher, count: replicas, template: template}
- {at: spec.mpiReplicaSpecs.Worker, count: replicas, template: template}
podIndexLabel: training.kubeflow.org/replica-index
priorityClass: spec.runPolicy.schedulingPolicy.priorityClass
active: {field: "status.replicaStatuses[*].active"}
ready: {condition: Running}
succeeded: {condition: Succeeded}
failed: {condition: Failed}
dispatch:
  managedBy: spec.runPolicy.managedBy
  operator: kubeflow.org/mpi-operator
  omit: [spec.runPolicy.ttlSecondsAfterFinished]
