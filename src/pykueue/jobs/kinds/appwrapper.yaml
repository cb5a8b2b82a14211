apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: workload.codeflare.dev, version: v1beta2, kind: AppWrapper, plural: appwrappers}
suspend: spec.suspend
active: {condition: QuotaReserved}
ready: {condition: PodsReady}
succeeded: {field: status.phase, in: [Succeeded]}
failed: {field: status.phase, in: [Failed]}
dispatch:
  managedBy: spec.managedBy
  operator: workload.codeflare.dev/appwrapper-controller
