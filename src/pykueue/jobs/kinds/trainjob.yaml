apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: trainer.kubeflow.org, version: v1alpha1, kind: TrainJob, plural: trainjobs}
suspend: spec.suspend
active: {field: "status.jobsStatus[*].active"}
succeeded: {condition: Complete}
failed: {condition: Failed}
dispatch:
  managedBy: spec.managedBy
  operator: trainer.kubeflow.org/trainjob-controller
