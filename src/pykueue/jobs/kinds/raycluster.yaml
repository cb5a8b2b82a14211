apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: ray.io, version: v1, kind: RayCluster, plural: rayclusters}
suspend: spec.suspend
podSets:
- name: head
  template: spec.headGroupSpec.template
- at: spec.workerGroupSpecs[*]
  nameField: groupName
  template: template
active: {field: status.state, in: [ready]}
ready: {field: status.state, in: [ready]}
dispatch:
  managedBy: spec.managedBy
  operator: ray.io/kuberay-operator
