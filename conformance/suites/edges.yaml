# Corners of a Workload's life that the other suites leave open, recorded from one run. Steps at which docs/compatibility.md lists a difference are left out.
observe:
  Job: [spec.suspend, spec.parallelism, metadata.labels.kueue, spec.template.spec.nodeSelector]
  Workload: [metadata.finalizers, spec.active, spec.priority, spec.priorityClassRef.name, spec.queueName, spec.maximumExecutionTimeSeconds, spec.podSets.*.count,
             status.conditions, status.admission.podSetAssignments, status.resourceRequests, status.reclaimablePods,
             status.admissionChecks, status.requeueState, status.schedulingStats]
  ClusterQueue: [status.conditions, status.pendingWorkloads, status.reservingWorkloads, status.admittedWorkloads, status.flavorsUsage.*.resources.*.total]
  LocalQueue: [status.conditions, status.pendingWorkloads, status.reservingWorkloads, status.admittedWorkloads, status.flavorsUsage.*.resources.*.total]
define:
- &flavor {create: {kind: ResourceFlavor, name: $-f}}
- &local {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &four {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: $-f, resources: [{name: cpu, nominalQuota: 4}]}]}]}
- &queue {create: {kind: ClusterQueue, name: $-q, spec: *four}}
- &setup [*flavor, *queue, *local]
- &checked-setup
  - *flavor
  - {create: {kind: AdmissionCheck, name: $-budget, spec: {controllerName: example.com/budget}}}
  - {status: AdmissionCheck/$-budget, merge: {status: {conditions: [{type: Active, status: "True", reason: Active, message: "", lastTransitionTime: $now}]}}}
  - {create: {kind: ClusterQueue, name: $-q, spec: {<<: *four, admissionChecksStrategy: {admissionChecks: [{name: $-budget}]}}}}
  - *local
- &high {create: {kind: WorkloadPriorityClass, name: $-high, value: 900}}
- &preempting [*flavor, *local, *high, {create: {kind: ClusterQueue, name: $-q, spec: {<<: *four, preemption: {withinClusterQueue: LowerPriority}}}}]
- &a {create: {kind: Job, name: a, queue: main, requests: {cpu: 3}}}
- &b {create: {kind: Job, name: b, queue: main, requests: {cpu: 2}}}
- &urgent {create: {kind: Job, name: urgent, queue: main, priorityClass: $-high, requests: {cpu: 2}}}
- &running {status: Job/a, merge: {status: {startTime: $now, active: 1}}}
- &stopped {status: Job/a, merge: {status: {active: 0}}}
- &hold {patch: ClusterQueue/$-q, merge: {spec: {stopPolicy: Hold}}}
- &drain {patch: ClusterQueue/$-q, merge: {spec: {stopPolicy: HoldAndDrain}}}
- &resume {patch: ClusterQueue/$-q, merge: {spec: {stopPolicy: None}}}
- &off {patch: Workload/of-job-a, merge: {spec: {active: false}}}
- &on {patch: Workload/of-job-a, merge: {spec: {active: true}}}
scenarios:
- name: reason-comes-from-the-groups-that-were-scanned
  steps:
  - - *flavor
    - *local
    - create: {kind: ResourceFlavor, name: $-tainted, spec: {nodeTaints: [{key: t, effect: NoSchedule}]}}
    - create: {kind: ResourceFlavor, name: $-m}
    - create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: $-f, resources: [{name: cpu, nominalQuota: 4}]}]},
        {coveredResources: [memory], flavors: [{name: $-tainted, resources: [{name: memory, nominalQuota: 4}]}, {name: $-m, resources: [{name: memory, nominalQuota: 4}]}]}]}}
  - - create: {kind: Job, name: too-much-cpu, queue: main, requests: {cpu: 5, memory: 1}}
    - create: {kind: Job, name: too-much-of-both, queue: main, requests: {cpu: 5, memory: 5}}
- name: uncovered-resource-beside-a-covered-one
  steps:
  - *setup
  - - create: {kind: Job, name: gpu, queue: main, requests: {cpu: 1, nvidia.com/gpu: 1}}
    - create: {kind: Job, name: huge, queue: main, requests: {cpu: 9, example.com/gpu: 1}}
- name: waiting-job-loses-its-queue-label
  steps: [*setup, [*a], [*b], [{patch: Job/b, merge: {metadata: {labels: {kueue.x-k8s.io/queue-name: null}}}}]]
- name: job-is-recreated-beside-its-old-workload
  steps: [*setup, [*a], [{delete: Job/a}], [{create: {kind: Job, name: a, queue: main, requests: {cpu: 1}}}]]
- name: retry-on-a-waiting-workload-only-holds-it-back
  steps:
  - *checked-setup
  - [*a]
  - [*b]
  - [{status: Workload/of-job-b, json: [{op: replace, path: /status/admissionChecks/0/state, value: Retry}]}]
  - [{delete: Job/a}]
- name: reserved-workload-loses-its-local-queue
  steps: [*checked-setup, [*a], [{delete: LocalQueue/main}], [*local]]
- name: reserved-workload-loses-its-cluster-queue
  steps: [*checked-setup, [*a], [{delete: ClusterQueue/$-q}]]
- name: cluster-queue-is-deleted-under-a-waiting-job
  steps: [*setup, [{create: {kind: Job, name: big, queue: main, requests: {cpu: 5}}}], [{delete: ClusterQueue/$-q}]]
- name: equivalent-is-told-nothing-until-it-has-a-stale-reason
  steps: [*setup, [*a], [*b], [{create: {kind: Job, name: twin, queue: main, requests: {cpu: 2}}}], [*hold], [*resume], [{finish: Job/a}]]
- name: gated-job-is-not-pending
  steps: [*setup, [{create: {kind: Job, name: a, queue: main, requests: {cpu: 5}, annotations: {kueue.x-k8s.io/admission-gated-by: example.com/a}}}],
    [{patch: Job/a, merge: {metadata: {annotations: {kueue.x-k8s.io/admission-gated-by: null}}}}]]
- name: job-of-no-pods
  steps: [*setup, [{create: {kind: Job, name: a, queue: main, count: 0, requests: {cpu: 1}, spec: {completions: 3}}}], [{patch: Job/a, merge: {spec: {parallelism: 2}}}]]
- name: waiting-job-fails-or-is-deleted
  steps:
  - *setup
  - [*a]
  - [*b, {create: {kind: Job, name: c, queue: main, requests: {cpu: 3}}}]
  - - {status: Job/b, merge: {status: {startTime: $now, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}}}
    - delete: Job/c
- name: priority-label-on-a-job-with-a-pod-class-or-none
  steps:
  - [*flavor, *queue, *local, *high, {create: {kind: PriorityClass, name: $-pods, value: 500}}]
  - - create: {kind: Job, name: a, queue: main, requests: {cpu: 5}, spec: {template: {spec: {priorityClassName: $-pods}}}}
    - create: {kind: Job, name: b, queue: main, requests: {cpu: 6}}
  - - {patch: Job/a, merge: {metadata: {labels: {kueue.x-k8s.io/priority-class: $-high}}}}
    - {patch: Job/b, merge: {metadata: {labels: {kueue.x-k8s.io/priority-class: $-high}}}}
  - - {patch: Job/b, merge: {metadata: {labels: {kueue.x-k8s.io/priority-class: $-absent}}}}
- name: deactivated-workload-is-not-charged-while-its-pods-run
  steps: [*setup, [*a], [*running, *b], [*off], [*stopped], [*on]]
- name: preempted-workload-is-deactivated-and-reactivated
  steps: [*preempting, [*a], [*urgent], [*off], [*on], [{finish: Job/urgent}]]
- name: victim-finishes-before-it-is-released
  steps:
  - *preempting
  - [*a]
  - [*running]
  - [*urgent]
  - [{status: Job/a, merge: {status: {startTime: $now, active: 0, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}}}]
- name: preemptor-is-deleted-before-its-victim-stops
  steps: [*preempting, [*a], [*running], [*urgent], [{delete: Job/urgent}], [*stopped]]
- name: drain-evicts-a-workload-without-a-job
  steps: [*setup, [{create: {kind: Workload, name: w, queue: main, requests: {cpu: 1}}}], [*drain], [*resume], [{patch: Workload/w, merge: {spec: {active: false}}}]]
- name: time-limit-of-a-waiting-job-changes
  steps: [*setup, [*a], [*b], [{patch: Job/b, merge: {metadata: {labels: {kueue.x-k8s.io/max-exec-time-seconds: "600"}}}}]]
- name: empty-queue-label-and-missing-owner
  steps:
  - *setup
  - - create: {kind: Job, name: empty, requests: {cpu: 1}, labels: {kueue.x-k8s.io/queue-name: ""}}
    - create: {kind: Job, name: orphan, queue: main, requests: {cpu: 1}, metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: absent, uid: "1234", controller: true}]}}
- name: workload-of-a-finished-job-is-deleted
  steps: [*setup, [*a], [{finish: Job/a}], [{delete: Workload/of-job-a}]]
- name: both-queues-drain
  steps:
  - *setup
  - [*a]
  - [{patch: LocalQueue/main, merge: {spec: {stopPolicy: HoldAndDrain}}}]
  - [*drain]
  - [{patch: LocalQueue/main, merge: {spec: {stopPolicy: None}}}]
  - [*resume]
- name: indexed-job-reclaims-by-index
  steps:
  - *setup
  - [{create: {kind: Job, name: a, queue: main, count: 4, requests: {cpu: 1}, spec: {completionMode: Indexed}}}]
  - [{status: Job/a, merge: {status: {startTime: $now, active: 2, ready: 2, succeeded: 2, completedIndexes: "0,2"}}}]
  - [{patch: Job/a, merge: {spec: {suspend: true}}}]
- name: request-above-limit-and-pod-range
  steps:
  - [*flavor, *queue, *local, {create: {kind: LimitRange, name: bounds, spec: {limits: [{type: Pod, max: {cpu: 2}}]}}}]
  - - create: {kind: Workload, name: inverted, spec: {queueName: main, podSets: [{template: {spec: {containers: [{name: c, resources: {requests: {cpu: "2"}, limits: {cpu: "1"}}}]}}}]}}
    - *a
- name: raised-priority-of-a-running-job-protects-it-and-lowering-exposes-it
  steps:
  - *preempting
  - [{create: {kind: WorkloadPriorityClass, name: $-low, value: 1}}, {create: {kind: Job, name: a, queue: main, priorityClass: $-high, requests: {cpu: 3}}}]
  - [*urgent]
  - [{patch: Job/a, merge: {metadata: {labels: {kueue.x-k8s.io/priority-class: $-low}}}}]
