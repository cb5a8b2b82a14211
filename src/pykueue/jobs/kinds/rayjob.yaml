apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: ray.io, version: v1, kind: RayJob, plural: rayjobs}
suspend: spec.suspend
podSets:
- name: head
  template: spec.rayClusterSpec.headGroupSpec.template
- at: spec.rayClusterSpec.workerGroupSpecs[*]
  nameField: groupName
  template: template
active: {field: status.jobDeploymentStatus, notIn: [Suspended]}
ready: {field: status.rayClusterStatus.state, in: [ready]}
# Either state ends the job, and the adapter reads from status.jobStatus whether it succeeded after all.
failed: {field: status.jobDeploymentStatus, in: [Complete, Failed]}
message: status.message
dispatch:
  managedBy: spec.managedBy
  operator: ray.io/kuberay-operator
