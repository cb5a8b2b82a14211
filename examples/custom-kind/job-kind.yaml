# Tells pykueue how to queue a Simulation:
#   pykueue up --job-kind examples/custom-kind/job-kind.yaml
apiVersion: pykueue.dev/v1beta1
kind: JobKind
resource: {group: example.com, version: v1, kind: Simulation, plural: simulations}
suspend: spec.paused
podSets:
- name: coordinator
  template: spec.coordinator
- at: spec.regions[*]
  nameField: name
  count: solvers
  template: template
active: {field: status.pods}
ready: {condition: Ready}
succeeded: {field: status.phase, in: [Converged]}
failed: {field: status.phase, in: [Diverged, Crashed]}
message: status.summary
