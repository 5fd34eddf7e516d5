{{- define "tenure.workerRules" }}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, create, update, delete]}
- {apiGroups: [apps], resources: [replicasets], verbs: [list, update]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, create, delete]}
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, create, update, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, create, update, delete]}
{{- range .kinds }}
- {apiGroups: [{{ quote .apiGroup }}], resources: [{{ quote .resource }}], verbs: [get, list, create, update, delete]}
{{- end }}
{{- if .root.Values.rbac.readSecrets }}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- end }}
{{- if include "tenure.watches" .root }}
- {apiGroups: [tenure.dev], resources: [workerrollouts], verbs: [get, list, watch, patch]}
- {apiGroups: [tenure.dev], resources: [workerrollouts/status], verbs: [update]}
- {apiGroups: [apps], resources: [deployments], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- end }}

{{- if and .Values.rbac.create (has "kubernetes" .Values.providers) }}
{{- $name := include "tenure.qualifiedName" . | quote }}
{{- $own := .Release.Namespace }}

{{- /* Each namespace that may have workers, with the kinds that may be attached there. */}}
{{- $kindsIn := dict }}
{{- $allKinds := list }}
{{- range .Values.teams | default (dict "only" .Values.allow) }}
{{- $kinds := .kinds | default list }}
{{- $allKinds = concat $allKinds $kinds }}
{{- range .namespaces }}
{{- $_ := set $kindsIn . (concat (get $kindsIn . | default list) $kinds) }}
{{- end }}
{{- end }}
{{- /* With nothing allowed, the only workers can be those that once ran in the release's namespace by default. */}}
{{- range concat .Values.rbac.formerNamespaces (ternary (list $own) list (empty $kindsIn)) }}
{{- $_ := set $kindsIn . $allKinds }}
{{- end }}

{{- range keys $kindsIn | concat (list $own) | uniq | sortAlpha }}
{{- $everywhere := eq . "*" }}
{{- $role := ternary "ClusterRole" "Role" $everywhere }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ $name }}
  {{- if not $everywhere }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "tenure.labels" $ | nindent 4 }}
rules:
  {{- if eq . $own }}
  # The UID of this namespace tells the cluster from any other.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [{{ quote $own }}], verbs: [get]}
  {{- end }}
  {{- if hasKey $kindsIn . }}
  {{- include "tenure.workerRules" (dict "root" $ "kinds" (get $kindsIn . | uniq)) | trim | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $name }}
  {{- if not $everywhere }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "tenure.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $name }}}
{{ include "tenure.subjects" $ }}
{{- end }}
{{- end }}
