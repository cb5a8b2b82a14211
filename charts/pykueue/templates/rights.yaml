{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
{{- $frameworks := include "pykueue.frameworks" . | fromJsonArray }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kueue-controller-manager
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-manager-role
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
rules:
- apiGroups: [kueue.x-k8s.io]
  resources: [admissionchecks, clusterqueues, cohorts, localqueues, multikueueclusters, multikueueconfigs, provisioningrequestconfigs, resourceflavors, topologies, workloads, workloadpriorityclasses]
  verbs: [get, list, watch]
- apiGroups: [pykueue.dev]
  resources: [budgets, clusterqueuepolicies, localqueuepolicies, reservations]
  verbs: [get, list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [create, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/finalizers]
  verbs: [update]
- apiGroups: [kueue.x-k8s.io]
  resources: [admissionchecks, clusterqueues, resourceflavors, topologies]
  verbs: [patch]
- apiGroups: [kueue.x-k8s.io]
  resources: [admissionchecks/status, clusterqueues/status, cohorts/status, localqueues/status, multikueueclusters/status, workloads/status]
  verbs: [patch]
- apiGroups: [pykueue.dev]
  resources: [budgets/status, clusterqueuepolicies/status, localqueuepolicies/status, reservations/status]
  verbs: [patch]
- apiGroups: [pykueue.dev]
  resources: [usagerecords, usagetotals]
  verbs: [get, list, watch, patch, delete, create]
- apiGroups: [""]
  resources: [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods, pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [services]
  verbs: [get, create]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [get, list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get, list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [get, create, patch, delete]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests]
  verbs: [get, list, watch, create, delete]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get]
- apiGroups: [kubeflow.org]
  resources: [jaxjobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs, mpijobs]
  verbs: [get]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [get]
- apiGroups: [ray.io]
  resources: [rayclusters, rayjobs, rayservices]
  verbs: [get]
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [get]
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: [get]
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers]
  verbs: [get]
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "pod" $frameworks) (has "deployment" $frameworks) (has "statefulset" $frameworks) (has "leaderworkerset.x-k8s.io/leaderworkerset" $frameworks) }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "pod" $frameworks) (has "deployment" $frameworks) (has "statefulset" $frameworks) (has "leaderworkerset.x-k8s.io/leaderworkerset" $frameworks) }}
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
{{- end }}
{{- if or (has "pod" $frameworks) (has "deployment" $frameworks) (has "statefulset" $frameworks) (has "leaderworkerset.x-k8s.io/leaderworkerset" $frameworks) }}
- apiGroups: [""]
  resources: [pods/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "deployment" $frameworks) }}
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "deployment" $frameworks) }}
- apiGroups: [apps]
  resources: [deployments/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "statefulset" $frameworks) }}
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "statefulset" $frameworks) }}
- apiGroups: [apps]
  resources: [statefulsets/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "jobset.x-k8s.io/jobset" $frameworks) }}
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "jobset.x-k8s.io/jobset" $frameworks) }}
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets/status]
  verbs: [patch]
{{- end }}
{{- if or (has "jobset.x-k8s.io/jobset" $frameworks) }}
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "jobset.x-k8s.io/jobset" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "jobset.x-k8s.io/jobset" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [patch]
{{- end }}
{{- if or (has "jobset.x-k8s.io/jobset" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "leaderworkerset.x-k8s.io/leaderworkerset" $frameworks) }}
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "leaderworkerset.x-k8s.io/leaderworkerset" $frameworks) }}
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "leaderworkerset.x-k8s.io/leaderworkerset" $frameworks) }}
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "kubeflow.org/jaxjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [jaxjobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "kubeflow.org/jaxjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [jaxjobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "kubeflow.org/jaxjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [jaxjobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "kubeflow.org/mpijob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [mpijobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "kubeflow.org/mpijob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [mpijobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "kubeflow.org/mpijob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [mpijobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "kubeflow.org/mpijob" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "kubeflow.org/mpijob" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [patch]
{{- end }}
{{- if or (has "kubeflow.org/mpijob" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "kubeflow.org/paddlejob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [paddlejobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "kubeflow.org/paddlejob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [paddlejobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "kubeflow.org/paddlejob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [paddlejobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "kubeflow.org/pytorchjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "kubeflow.org/pytorchjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "kubeflow.org/pytorchjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "kubeflow.org/tfjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [tfjobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "kubeflow.org/tfjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [tfjobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "kubeflow.org/tfjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [tfjobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "kubeflow.org/xgboostjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [xgboostjobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "kubeflow.org/xgboostjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [xgboostjobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "kubeflow.org/xgboostjob" $frameworks) }}
- apiGroups: [kubeflow.org]
  resources: [xgboostjobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [trainer.kubeflow.org]
  resources: [clustertrainingruntimes, trainingruntimes]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [patch]
{{- end }}
{{- if or (has "trainer.kubeflow.org/trainjob" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "ray.io/raycluster" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "ray.io/raycluster" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters/status]
  verbs: [patch]
{{- end }}
{{- if or (has "ray.io/raycluster" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "ray.io/rayjob" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "ray.io/rayjob" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayjobs/status]
  verbs: [patch]
{{- end }}
{{- if or (has "ray.io/rayjob" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayjobs/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "ray.io/rayjob" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "ray.io/rayjob" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [patch]
{{- end }}
{{- if or (has "ray.io/rayjob" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters/status]
  verbs: [patch]
{{- end }}
{{- if or (has "ray.io/rayservice" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayservices]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "ray.io/rayservice" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayservices/status]
  verbs: [patch]
{{- end }}
{{- if or (has "ray.io/rayservice" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayservices/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "ray.io/rayservice" $frameworks) }}
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [get, list, watch]
{{- end }}
{{- if or (has "sparkoperator.k8s.io/sparkapplication" $frameworks) }}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "sparkoperator.k8s.io/sparkapplication" $frameworks) }}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications/status]
  verbs: [patch]
{{- end }}
{{- if or (has "sparkoperator.k8s.io/sparkapplication" $frameworks) }}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "workload.codeflare.dev/appwrapper" $frameworks) }}
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- if or (has "workload.codeflare.dev/appwrapper" $frameworks) }}
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers/status]
  verbs: [patch]
{{- end }}
{{- if or (has "workload.codeflare.dev/appwrapper" $frameworks) }}
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [pykueue.dev]
  resources: [jobarrays]
  verbs: [get, list, watch, patch]
{{- end }}
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [pykueue.dev]
  resources: [jobarrays/status]
  verbs: [patch]
{{- end }}
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [pykueue.dev]
  resources: [jobarrays/finalizers]
  verbs: [update]
{{- end }}
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create]
{{- end }}
{{- if or (has "batch/job" $frameworks) }}
- apiGroups: [""]
  resources: [events]
  verbs: [list]
{{- end }}
{{- range .Values.jobKinds }}
- apiGroups: [{{ .resource.group | toJson }}]
  resources: [{{ print .resource.plural "" | toJson }}]
  verbs: [get, list, watch, patch, delete]
{{- end }}
{{- range .Values.jobKinds }}
- apiGroups: [{{ .resource.group | toJson }}]
  resources: [{{ print .resource.plural "/status" | toJson }}]
  verbs: [patch]
{{- end }}
{{- range .Values.jobKinds }}
- apiGroups: [{{ .resource.group | toJson }}]
  resources: [{{ print .resource.plural "/finalizers" | toJson }}]
  verbs: [update]
{{- end }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [kueue-mutating-webhook-configuration]
  verbs: [get, update]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [kueue-validating-webhook-configuration]
  verbs: [get, update]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.visibility.kueue.x-k8s.io, v1beta2.visibility.kueue.x-k8s.io, v1beta1.visibility.kueue.x-k8s.io, v1beta1.explain.pykueue.dev]
  verbs: [get, patch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [admissionchecks.kueue.x-k8s.io, clusterqueues.kueue.x-k8s.io, cohorts.kueue.x-k8s.io, localqueues.kueue.x-k8s.io, multikueueclusters.kueue.x-k8s.io, multikueueconfigs.kueue.x-k8s.io, provisioningrequestconfigs.kueue.x-k8s.io, resourceflavors.kueue.x-k8s.io, topologies.kueue.x-k8s.io, workloads.kueue.x-k8s.io, workloadpriorityclasses.kueue.x-k8s.io]
  verbs: [get, patch]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-manager-rolebinding
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kueue-manager-role
subjects:
- kind: ServiceAccount
  name: kueue-controller-manager
  namespace: "{{ .Release.Namespace }}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pykueue-custom-kinds-role
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      pykueue.dev/aggregate-to-controller: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pykueue-custom-kinds-rolebinding
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pykueue-custom-kinds-role
subjects:
- kind: ServiceAccount
  name: kueue-controller-manager
  namespace: "{{ .Release.Namespace }}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pykueue-own-namespace-role
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, patch]
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pykueue-own-namespace-rolebinding
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pykueue-own-namespace-role
subjects:
- kind: ServiceAccount
  name: kueue-controller-manager
  namespace: "{{ .Release.Namespace }}"
{{- if and (and (.Values.aggregatedApis.enabled) (dig "VisibilityOnDemand" (dig "VisibilityOnDemand" true (.Values.config.featureGates | default dict)) .Values.featureGates)) (.Values.aggregatedApis.authReaderRoleBinding) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pykueue-auth-reader
  namespace: kube-system
  labels:
    app.kubernetes.io/name: pykueue
    app.kubernetes.io/version: {{ .Chart.AppVersion | toJson }}
    app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: kueue-controller-manager
  namespace: "{{ .Release.Namespace }}"
{{- end }}
