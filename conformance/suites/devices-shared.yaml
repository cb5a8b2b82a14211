# Quota for devices that several claims share: a claim is charged the capacity that it consumes.
# Devices are shared by the whole cluster, so the first scenario publishes them for the others.
kubernetesGates: [DRAConsumableCapacity]
config:
  featureGates: {KueueDRAIntegrationConsumableCapacity: true}
  resources:
    deviceClassMappings:
    - name: example.com/gpu-memory
      deviceClassNames: [gpu.example.com]
      sources: [{capacity: {name: memory, driver: gpu.example.com, deviceSelector: {cel: {expression: "device.attributes['gpu.example.com'].model != 'foreign'"}}}}]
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
- &free [{cel: {expression: "device.attributes['gpu.example.com'].model == 'free'"}}]
- &stepped [{cel: {expression: "device.attributes['gpu.example.com'].model == 'stepped'"}}]
- &listed [{cel: {expression: "device.attributes['gpu.example.com'].model == 'listed'"}}]
- &bare [{cel: {expression: "device.attributes['gpu.example.com'].model == 'bare'"}}]
- &foreign [{cel: {expression: "device.attributes['gpu.example.com'].model == 'foreign'"}}]
- &either [{cel: {expression: "device.attributes['gpu.example.com'].model in ['stepped', 'listed']"}}]

scenarios:
- name: requested-capacity-is-charged-for-each-pod
  steps:
  - - *f
    - *queue
    - *main
    - {create: {kind: DeviceClass, name: gpu.example.com, spec: {selectors: [{cel: {expression: device.driver == 'gpu.example.com'}}]}}}
    - {create: {kind: ResourceSlice, name: $-node, spec: {driver: gpu.example.com, nodeName: node, pool: {name: node, generation: 1, resourceSliceCount: 1}, devices: [
        {name: f0, allowMultipleAllocations: true, attributes: {model: {string: free}}, capacity: {memory: {value: 40Gi}}},
        {name: f1, allowMultipleAllocations: true, attributes: {model: {string: free}}, capacity: {memory: {value: 40Gi}}},
        {name: s0, allowMultipleAllocations: true, attributes: {model: {string: stepped}}, capacity: {memory: {value: 40Gi, requestPolicy: {default: 6Gi, validRange: {min: 2Gi, step: 4Gi, max: 18Gi}}}}},
        {name: l0, allowMultipleAllocations: true, attributes: {model: {string: listed}}, capacity: {memory: {value: 40Gi, requestPolicy: {default: 8Gi, validValues: [8Gi, 32Gi]}}}},
        {name: x0, allowMultipleAllocations: true, attributes: {model: {string: foreign}}, capacity: {memory: {value: 40Gi}}},
        {name: b0, attributes: {model: {string: bare}}}]}}}
    - {create: {kind: ResourceClaimTemplate, name: t, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *free, capacity: {requests: {memory: 15Gi}}}}]}}}}}
  - - {create: {<<: *job, name: a, count: 4, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: t}]}}}}}
  - - {create: {<<: *job, name: b, count: 2, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: t}]}}}}}
  - - {finish: Job/a}
- name: claim-without-a-request-is-charged-the-default-or-the-whole-device
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: default, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *stepped}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: whole, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *free}}]}}}}}
    - {create: {<<: *job, name: default, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: default}]}}}}}
    - {create: {<<: *job, name: whole, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: whole}]}}}}}
- name: request-is-rounded-up-by-the-policy-of-the-device
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: to-min, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *stepped, capacity: {requests: {memory: 1Gi}}}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: to-step, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *stepped, capacity: {requests: {memory: 7Gi}}}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: to-value, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *listed, capacity: {requests: {memory: 9Gi}}}}]}}}}}
    - {create: {<<: *job, name: to-min, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: to-min}]}}}}}
    - {create: {<<: *job, name: to-step, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: to-step}]}}}}}
    - {create: {<<: *job, name: to-value, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: to-value}]}}}}}
- name: count-multiplies-the-charge
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: two, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *free, count: 2, capacity: {requests: {memory: 5Gi}}}}]}}}}}
    - {create: {<<: *job, name: two, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: two}]}}}}}
- name: claim-is-charged-the-most-that-any-device-that-can-serve-it-would-take
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: both, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *either, capacity: {requests: {memory: 3Gi}}}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: one, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *either, capacity: {requests: {memory: 20Gi}}}}]}}}}}
    - {create: {<<: *job, name: both, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: both}]}}}}}
    - {create: {<<: *job, name: one, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: one}]}}}}}
- name: claims-that-cannot-be-charged-keep-the-job-waiting
  steps:
  - *setup
  - - {create: {kind: ResourceClaimTemplate, name: over-max, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *stepped, capacity: {requests: {memory: 19Gi}}}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: over-values, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *listed, capacity: {requests: {memory: 33Gi}}}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: no-capacity, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *bare}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: not-selected, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *foreign}}]}}}}}
    - {create: {kind: ResourceClaimTemplate, name: too-many, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, selectors: *listed, count: 2}}]}}}}}
  - - {create: {<<: *job, name: over-max, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: over-max}]}}}}}
    - {create: {<<: *job, name: over-values, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: over-values}]}}}}}
    - {create: {<<: *job, name: no-capacity, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: no-capacity}]}}}}}
    - {create: {<<: *job, name: not-selected, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: not-selected}]}}}}}
    - {create: {<<: *job, name: too-many, spec: {template: {spec: {resourceClaims: [{name: c, resourceClaimTemplateName: too-many}]}}}}}
