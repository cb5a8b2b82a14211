apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: ray.io, version: v1, kind: RayService, plural: rayservices}
suspend: spec.rayClusterConfig.suspend
podSets:
- name: head
  template: spec.rayClusterConfig.headGroupSpec.template
- at: spec.rayClusterConfig.workerGroupSpecs[*]
  nameField: groupName
  template: template
active: {condition: Ready}
ready: {condition: Ready}
dispatch:
  managedBy: spec.managedBy
  operator: ray.io/kuberay-operator
