apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: kubeflow.org, version: v1, kind: JAXJob, plural: jaxjobs}
suspend: spec.runPolicy.suspend
podSets:
- {at: "spec.jaxReplicaSpecs[*]", count: replicas, template: template}
podIndexLabel: training.kubeflow.org/replica-index
priorityClass: spec.runPolicy.schedulingPolicy.priorityClass
active: {field: "status.replicaStatuses[*].active"}
ready: {condition: Running}
succeeded: {condition: Succeeded}
failed: {condition: Failed}
dispatch:
  managedBy: spec.runPolicy.managedBy
  operator: kubeflow.org/training-operator
  omit: [spec.runPolicy.ttlSecondsAfterFinished]
