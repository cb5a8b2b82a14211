apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: kubeflow.org, version: v1, kind: PyTorchJob, plural: pytorchjobs}
suspend: spec.runPolicy.suspend
podSets:
- {at: spec.pytorchReplicaSpecs.Master, count: replicas, template: template}
- {at: spec.pytorchReplicaSpecs.Worker, count: replicas, template: template}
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
- {at: spec.tfReplicaSpecs.Chief, count: replicas, template: template}
- {at: spec.tfReplicaSpecs.Master, count: replicas, template: template}
- {at: spec.tfReplicaSpecs.PS, count: replicas, template: template}
- {at: spec.tfReplicaSpecs.Worker, count: replicas, template: template}
- {at: spec.tfReplicaSpecs.Evaluator, count: replicas, template: template}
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
- {at: spec.xgbReplicaSpecs.Master, count: replicas, template: template}
- {at: spec.xgbReplicaSpecs.Worker, count: replicas, template: template}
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
- {at: spec.paddleReplicaSpecs.Master, count: replicas, template: template}
- {at: spec.paddleReplicaSpecs.Worker, count: replicas, template: template}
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
