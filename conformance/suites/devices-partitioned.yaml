# Quota for partitionable devices: a claim is charged the counter that its partitions consume.
# Devices are shared by the whole cluster, so the first scenario publishes them for the others.
kubernetesGates: [DRAPartitionableDevices]
config:
  resources:
    deviceClassMappings:
    - name: example.com/gpu-memory
      deviceClassNames: [gpu.example.com]
      sources: [{counter: {name: memory, driver: gpu.example.com, deviceSelector: {cel: {expression: "device.attributes['gpu.example.com'].model != 'foreign'"}}}}]
apiVersions: {ResourceClaimTemplate: resource.k8s.io/v1, DeviceClass: resource.k8s.io/v1, ResourceSlice: resource.k8s.io/v1}
observe:
  Job: [spec.suspend]
  Workload: [status.admission.podSetAssignments.*.resourceUsage, status.conditions.QuotaReserved]

parts:
- &f {create: {kind: ResourceFlavor, name: $-f}}
- &queue {create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, example.com/gpu-memory], flavors: [
    {name: $-f, resources: [{name: cpu, nominalQuota: 100}, {name: example.com/gpu-memory, nominalQuota: 80Gi}]}]}]}}}
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &setup [*f, *queue, *main]
- &job {kind: Job, queue: main, requests: {cpu: 1}}
- &counters [{name: card, counters: {memory: {value: 80Gi}}}]
- &small [{cel: {expression: "device.attributes['gpu.example.com'].model == 'small'"}}]
- &large [{cel: {expression: "device.attributes['gpu.example.com'].model == 'large'"}}]
- &whole [{cel: {expression: "device.attributes['gpu.example.com'].model == 'whole'"}}]
- &foreign [{cel: {expression: "device.attributes['gpu.example.com'].model == 'foreign'"}}]
- &late [{cel: {expression: "device.attributes['gpu.example.com'].model == 'late'"}}]
- &split [{cel: {expression: "device.attributes['gpu.example.com'].model == 'split'"}}]
- &either [{cel: {expression: "device.attributes['gpu.example.com'].model in ['small', 'large']"}}]

scenarios:
- name: partitions-are-charged-their-counter-for-each-pod
  steps:
  - - *f
    - *queue
    - *main
    - {create: {kind: DeviceClass, name: gpu.example.com, spec: {selectors: [{cel: {expression: device.driver == 'gpu.example.com'}}]}}}
    - {create: {kind: ResourceSlice, name: $-node, spec: {driver: gpu.example.com, nodeName: node, pool: {name: node, generation: 1, resourceSliceCount: 1}, sharedCounters: *counters, devices: [
        {name: s0, attributes: {model: {string: small}}, consumesCounters: [{counterSet: card, counters: {memory: {value: 10Gi}}}]},
        {name: s1, attributes: {model: {string: small}}, consumesCounters: [{counterSet: card, counters: {memory: {value: 10Gi}}}]},
        {name: l0, attributes: {model: {string: large}}, consumesCounters: [{counterSet: card, counters: {memory: {value: 40Gi}}}]},
        {name: w0, attributes: {model: {string: whole}}},
        {name: f0, attributes: {model: {string: foreign}}, consumesCounters: [{counterSet: card, counters: {memory: {value: 5Gi}}}]}]}}}
    - {create: {kind: ResourceClaimTemplate, name: small, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *small}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: large, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *large}}]}}}}}
  - - {create: {<<: *job, name: a, count: 5, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: small}]}}}}}
  - - {create: {<<: *job, name: b, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: large}]}}}}}
  - - {finish: Job/a}
- name: count-multiplies-the-charge
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: two, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *small, count: 2}}]}}}}}
    - {create: {<<: *job, name: two, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: two}]}}}}}
- name: claim-that-matches-several-sizes-is-charged-the-largest
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: either, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *either}}]}}}}}
    - {create: {<<: *job, name: either, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: either}]}}}}}
- name: claims-that-cannot-be-charged-keep-the-job-waiting
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: too-many, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *small, count: 3}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: no-counter, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *whole}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: not-selected, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *foreign}}]}}}}}
    - {create: {<<: *job, name: too-many, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: too-many}]}}}}}
    - {create: {<<: *job, name: no-counter, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: no-counter}]}}}}}
    - {create: {<<: *job, name: not-selected, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: not-selected}]}}}}}
- name: job-starts-when-its-devices-are-published
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: late, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *late}}]}}}}}
    - {create: {<<: *job, name: late, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: late}]}}}}}
  - - {create: {kind: ResourceSlice, name: $-late, spec: {driver: gpu.example.com, nodeName: node, pool: {name: late, generation: 1, resourceSliceCount: 1}, sharedCounters: *counters, devices: [
        {name: d0, attributes: {model: {string: late}}, consumesCounters: [{counterSet: card, counters: {memory: {value: 20Gi}}}]}]}}}
    - {wait: 3}
- name: incomplete-pool-is-ignored
  steps:
  - *setup
  - - {create: {kind: ResourceSlice, name: $-half, spec: {driver: gpu.example.com, nodeName: node, pool: {name: split, generation: 1, resourceSliceCount: 2}, sharedCounters: *counters, devices: [
        {name: d0, attributes: {model: {string: split}}, consumesCounters: [{counterSet: card, counters: {memory: {value: 30Gi}}}]}]}}}
    - {create: {kind: ResourceClaimTemplate, name: split, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *split}}]}}}}}
  - - {create: {<<: *job, name: split, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: split}]}}}}}
  - - {create: {kind: ResourceSlice, name: $-rest, spec: {driver: gpu.example.com, nodeName: node, pool: {name: split, generation: 1, resourceSliceCount: 2}, devices: [
        {name: d1, attributes: {model: {string: whole}}}]}}}
    - {wait: 3}
