closed-gate-holds-back-preemption-until-it-opens:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '4'
- Job/low: exists
  Job/low spec.suspend: false
  Workload/of-job-low: exists
  Workload/of-job-low status.conditions.QuotaReserved: True/QuotaReserved
- Workload/urgent: exists
  Workload/urgent spec.preemptionGates.kueue.x-k8s.io/multikueue: true
  Workload/urgent status.conditions.BlockedOnPreemptionGates: True/PreemptionGated
  Workload/urgent status.conditions.QuotaReserved: False/PendingEvaluation
  Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Closed
- Job/low spec.suspend: true
  Workload/of-job-low status.conditions.Evicted: True/Preempted
  Workload/of-job-low status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/urgent status.conditions.BlockedOnPreemptionGates: False/QuotaReserved
  Workload/urgent status.conditions.QuotaReserved: True/QuotaReserved
  Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Open
closed-gate-does-not-hold-back-admission:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '4'
- Job/low: exists
  Job/low spec.suspend: false
  Workload/of-job-low: exists
  Workload/of-job-low status.conditions.QuotaReserved: True/QuotaReserved
- Workload/urgent: exists
  Workload/urgent spec.preemptionGates.kueue.x-k8s.io/multikueue: true
  Workload/urgent status.conditions.BlockedOnPreemptionGates: True/PreemptionGated
  Workload/urgent status.conditions.QuotaReserved: False/PendingEvaluation
  Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Closed
- Workload/urgent status.conditions.BlockedOnPreemptionGates: False/QuotaReserved
  Workload/urgent status.conditions.QuotaReserved: True/QuotaReserved
every-gate-must-be-open:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '4'
- Job/low: exists
  Job/low spec.suspend: false
  Workload/of-job-low: exists
  Workload/of-job-low status.conditions.QuotaReserved: True/QuotaReserved
- Workload/urgent: exists
  Workload/urgent spec.preemptionGates.example.com/budget: true
  Workload/urgent spec.preemptionGates.kueue.x-k8s.io/multikueue: true
  Workload/urgent status.conditions.BlockedOnPreemptionGates: True/PreemptionGated
  Workload/urgent status.conditions.QuotaReserved: False/PendingEvaluation
  Workload/urgent status.preemptionGates.example.com/budget.position: Closed
  Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Closed
- Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Open
- Job/low spec.suspend: true
  Workload/of-job-low status.conditions.Evicted: True/Preempted
  Workload/of-job-low status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/urgent status.conditions.BlockedOnPreemptionGates: False/QuotaReserved
  Workload/urgent status.conditions.QuotaReserved: True/QuotaReserved
  Workload/urgent status.preemptionGates.example.com/budget.position: Open
gated-workload-lets-others-pass-and-its-gate-closes-on-eviction:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '4'
- Job/low: exists
  Job/low spec.suspend: false
  Workload/of-job-low: exists
  Workload/of-job-low status.conditions.QuotaReserved: True/QuotaReserved
- Workload/urgent: exists
  Workload/urgent spec.preemptionGates.kueue.x-k8s.io/multikueue: true
  Workload/urgent status.conditions.BlockedOnPreemptionGates: True/PreemptionGated
  Workload/urgent status.conditions.QuotaReserved: False/PendingEvaluation
  Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Closed
- Job/small: exists
  Job/small spec.suspend: false
  Workload/of-job-small: exists
  Workload/of-job-small status.conditions.QuotaReserved: True/QuotaReserved
- Job/low spec.suspend: true
  Job/small spec.suspend: true
  Workload/of-job-low status.conditions.Evicted: True/Preempted
  Workload/of-job-low status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-small status.conditions.Evicted: True/Preempted
  Workload/of-job-small status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/urgent status.conditions.BlockedOnPreemptionGates: False/QuotaReserved
  Workload/urgent status.conditions.QuotaReserved: True/QuotaReserved
  Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Open
- Workload/of-job-low status.conditions.QuotaReserved: False/Suspended
  Workload/of-job-small status.conditions.QuotaReserved: False/Suspended
  Workload/urgent status.conditions.Evicted: True/ClusterQueueStopped
  Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Closed
workload-without-victims-is-not-blocked-on-its-gate:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '4'
- Job/peer: exists
  Job/peer spec.suspend: false
  Workload/of-job-peer: exists
  Workload/of-job-peer status.conditions.QuotaReserved: True/QuotaReserved
- Workload/urgent: exists
  Workload/urgent spec.preemptionGates.kueue.x-k8s.io/multikueue: true
  Workload/urgent status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/urgent status.preemptionGates.kueue.x-k8s.io/multikueue.position: Closed
automated-quota-is-zero-without-a-connected-worker:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.borrowingLimit: '2'
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '4'
  ClusterQueue/$-q status.conditions.MultiKueueManagerQuotaAutomation: False/NotRequested
  MultiKueueCluster/$-w: exists
  MultiKueueCluster/$-w status.conditions.Active: False/BadKubeConfig
- ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.borrowingLimit: null
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '0'
  ClusterQueue/$-q status.conditions.MultiKueueManagerQuotaAutomation: True/QuotaAutomated
- {}
- ClusterQueue/$-q status.conditions.MultiKueueManagerQuotaAutomation: False/NotRequested
- ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: 4
- ClusterQueue/$-q status.conditions.MultiKueueManagerQuotaAutomation: null
automation-needs-its-config-and-exactly-one-flavor:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '4'
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-g.resources.cpu.nominalQuota: '4'
  ClusterQueue/$-q status.conditions.MultiKueueManagerQuotaAutomation: False/UnsupportedConfiguration
  MultiKueueCluster/$-w: exists
  MultiKueueCluster/$-w status.conditions.Active: False/BadKubeConfig
- {}
- ClusterQueue/$-q spec.resourceGroups.0.flavors.$-f.resources.cpu.nominalQuota: '0'
  ClusterQueue/$-q spec.resourceGroups.0.flavors.$-g.resources.cpu.nominalQuota: null
  ClusterQueue/$-q status.conditions.MultiKueueManagerQuotaAutomation: True/QuotaAutomated
cluster-names-either-a-profile-that-exists-or-a-kubeconfig:
- MultiKueueCluster/$-w: exists
  MultiKueueCluster/$-w status.conditions.Active: False/BadClusterProfile
- MultiKueueCluster/$-w status.conditions.Active: False/BadKubeConfig
  'action 0: create MultiKueueCluster/$-both': refused
