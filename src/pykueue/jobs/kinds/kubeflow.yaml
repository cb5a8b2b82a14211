apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: kubeflow.org, version: v1, kind: PyTorchJob, plural: pytorchjobs}
suspend: spec.runPolicy.suspend
podSets:
- {at: "spec.pytorchReplicaSpecs[*]", count: replicas, template: template}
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
---
apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: kubeflow.org, version: v1, kind: TFJob, plural: tfjobs}
suspend: spec.runPolicy.suspend
podSets:
- {at: "spec.tfReplicaSpecs[*]", count: replicas, template: template}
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
---
apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: kubeflow.org, version: v1, kind: XGBoostJob, plural: xgboostjobs}
suspend: spec.runPolicy.suspend
podSets:
- {at: "spec.xgbReplicaSpecs[*]", count: replicas, template: template}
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
---
apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: kubeflow.org, version: v1, kind: PaddleJob, plural: paddlejobs}
suspend: spec.runPolicy.suspend
podSets:
- {at: "spec.paddleReplicaSpecs[*]", count: replicas, template: template}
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
