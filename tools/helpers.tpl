{{- define "pykueue.config" -}}
{{- $config := deepCopy .Values.config }}
{{- range include "pykueue.droppedSections" . | fromJsonArray }}{{ $_ := unset $config . }}{{ end }}
{{- mergeOverwrite $config (include "pykueue.fixedSettings" . | fromYaml) | toYaml }}
{{- end }}

{{- define "pykueue.frameworks" -}}
{{- $default := include "pykueue.defaultFrameworks" . | fromJsonArray }}
{{- (.Values.config.integrations | default dict).frameworks | default $default | toJson }}
{{- end }}

{{- define "pykueue.jobKinds" -}}
{{- range .Values.jobKinds }}{{ printf "---\n%s\n" (toYaml .) }}{{ end }}
{{- end }}

{{- define "pykueue.checksum" -}}
{{- list (include "pykueue.config" .) .Values.jobKinds (include "pykueue.v1beta1" .) | toJson | sha256sum }}
{{- end }}

{{- define "pykueue.gatesFlag" -}}
{{- $gates := deepCopy .Values.featureGates }}
{{- if not .Values.aggregatedApis.enabled }}{{ $_ := set $gates "VisibilityOnDemand" false }}{{ end }}
{{- range $index, $name := keys $gates | sortAlpha }}{{ if $index }},{{ else }}--feature-gates={{ end }}{{ $name }}={{ get $gates $name }}{{ end }}
{{- end }}

{{- /* Not empty if the hooks are wanted. `kubectl apply` would run them at once, and `helm template` finds nothing. */}}
{{- define "pykueue.hooks" -}}
{{- if kindIs "bool" .Values.uninstallHooks }}{{ if .Values.uninstallHooks }}true{{ end }}
{{- else if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}

{{- define "pykueue.check" -}}
{{- $theirs := list }}
{{- range include "pykueue.kueuesKeys" . | fromJsonArray }}{{ if hasKey $.Values . }}{{ $theirs = append $theirs . }}{{ end }}{{ end }}
{{- if $theirs }}
  {{- fail (print (join ", " $theirs) ": these are values of Kueue's chart; `pykueue install -f FILE --print-values` converts them") }}
{{- end }}
{{- $ports := include "pykueue.ports" . | fromYaml }}
{{- if lt (values $ports | uniq | len) (len $ports) }}
  {{- fail (print "ports: two are the same (" (toJson $ports) "); give each its own") }}
{{- end }}
{{- if and .Values.historyClaim (gt (int .Values.replicas) 1) }}
  {{- fail "historyClaim: needs replicas: 1, since each replica has a file of its own; for more, use PostgreSQL" }}
{{- end }}
{{- with .Values.dashboard }}
  {{- if and (not .url) (or .behindProxy (and .oidc.issuerUrl .tlsSecretName)) }}
    {{- fail "dashboard.url: is needed behind a proxy and for oidc; give the address that people open" }}
  {{- end }}
  {{- if ne (empty .oidc.issuerUrl) (empty .oidc.clientId) }}
    {{- fail "dashboard.oidc: takes both issuerUrl and clientId" }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* "true" or "false". `helm template` cannot look at the cluster, so there null means false. */}}
{{- define "pykueue.v1beta1" -}}
{{- $asked := .Values.serveV1beta1 }}
{{- $inUse := false }}
{{- range $name := include "pykueue.crdNames" . | fromJsonArray }}
  {{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
    {{- if has "v1beta1" (.status.storedVersions | default list) }}
      {{- if eq (toJson $asked) "false" }}
        {{- fail (print $name " may hold objects stored as v1beta1; keep serving that version until `pykueue migrate` has run") }}
      {{- end }}
      {{- $inUse = true }}
    {{- end }}
    {{- range .spec.versions }}{{ if and .served (eq .name "v1beta1") }}{{ $inUse = true }}{{ end }}{{ end }}
  {{- end }}
{{- end }}
{{- ternary $asked $inUse (kindIs "bool" $asked) }}
{{- end }}
