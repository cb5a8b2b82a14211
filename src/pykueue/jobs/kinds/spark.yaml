apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: sparkoperator.k8s.io, version: v1beta2, kind: SparkApplication, plural: sparkapplications}
suspend: spec.suspend
active: {field: status.applicationState.state, notIn: [SUSPENDED, SUBMISSION_FAILED, COMPLETED, FAILED]}
ready: {field: status.applicationState.state, in: [RUNNING]}
succeeded: {field: status.applicationState.state, in: [COMPLETED]}
failed: {field: status.applicationState.state, in: [FAILED, SUBMISSION_FAILED]}
message: status.applicationState.errorMessage
