apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: jobset.x-k8s.io, version: v1alpha2, kind: JobSet, plural: jobsets}
suspend: spec.suspend
active: {field: "status.replicatedJobsStatus[*].active"}
succeeded: {condition: Completed}
failed: {condition: Failed}
dispatch:
  managedBy: spec.managedBy
  operator: jobset.sigs.k8s.io/jobset-controller
  omit: [spec.ttlSecondsAfterFinished]
