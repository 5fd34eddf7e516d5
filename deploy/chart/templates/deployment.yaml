{{- $temporal := .Values.temporal }}
{{- $kubernetes := has "kubernetes" .Values.providers }}
{{- $secrets := dict "api-key" $temporal.apiKeySecretRef "tls" $temporal.tlsSecretRef "ca" $temporal.caSecretRef "secrets" .Values.specSecretRef }}
{{- range $name, $team := .Values.teams }}
{{- $_ := set $secrets (include "tenure.teamSecrets" $name) $team.specSecretRef }}
{{- end }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- if .Values.teams }}
{{- /* The grants are read once, so a change to them must replace the pods. */}}
{{- $_ := set $annotations "tenure.dev/grants" (include "tenure.grants" . | sha256sum) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tenure.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "tenure.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tenure.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "tenure.serviceAccount" . | quote }}
      automountServiceAccountToken: {{ $kubernetes }}
      # A Service named temporal would otherwise set TEMPORAL_* variables.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: tenure
          {{- $repository := required "image.repository is required: push the image to your registry with `make image`" .Values.image.repository }}
          image: {{ printf "%s:%s" $repository (required "image.tag is required: name the image's tag" .Values.image.tag) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --http-address=:{{ .Values.httpPort }}
            - --providers={{ join "," .Values.providers }}
            - {{ print "--address=" (required "temporal.address is required: give Temporal's HOST:PORT" $temporal.address) | quote }}
            - {{ print "--task-queue=" $temporal.taskQueue | quote }}
            {{- range keys .Values.teams | sortAlpha | default $temporal.namespaces }}
            - {{ print "--namespace=" . | quote }}
            {{- end }}
            {{- with $temporal.controlNamespace }}
            - {{ print "--control-namespace=" . | quote }}
            {{- end }}
            {{- if .Values.teams }}
            - --grants=/etc/tenure/grants/grants.yaml
            {{- end }}
            {{- if include "tenure.watches" . }}
            - --watch-resources
            {{- end }}
            {{- if $temporal.tls }}
            - --tls
            {{- end }}
            {{- with $temporal.serverName }}
            - {{ print "--tls-server-name=" . | quote }}
            {{- end }}
            {{- with $temporal.apiKeySecretRef }}
            - {{ print "--api-key-file=/etc/tenure/api-key/" .key | quote }}
            {{- end }}
            {{- if $temporal.tlsSecretRef }}
            - --tls-cert-path=/etc/tenure/tls/tls.crt
            - --tls-key-path=/etc/tenure/tls/tls.key
            {{- end }}
            {{- with $temporal.caSecretRef }}
            - {{ print "--tls-ca-path=/etc/tenure/ca/" .key | quote }}
            {{- end }}
            {{- if .Values.specSecretRef }}
            - --secrets-dir=/etc/tenure/secrets
            {{- end }}
            {{- if $kubernetes }}
            - --pod-security={{ .Values.podSecurity }}
            {{- range .Values.allow.namespaces }}
            - {{ print "--allow-k8s-namespace=" . | quote }}
            {{- end }}
            {{- range .Values.allow.serviceAccounts }}
            - {{ print "--allow-service-account=" . | quote }}
            {{- end }}
            {{- range .Values.allow.kinds }}
            - --allow-kind={{ include "tenure.kind" . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.httpPort }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          # Whole volumes, not subPaths: only those follow a rotated Secret.
          volumeMounts:
            {{- if .Values.teams }}
            - {name: grants, mountPath: /etc/tenure/grants, readOnly: true}
            {{- end }}
            {{- range $name, $ref := $secrets }}
            {{- if $ref }}
            - {name: {{ $name }}, mountPath: /etc/tenure/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- if .Values.teams }}
        - {name: grants, configMap: {name: {{ include "tenure.name" . }}-grants}}
        {{- end }}
        {{- range $name, $ref := $secrets }}
        {{- if $ref }}
        - name: {{ $name }}
          secret:
            secretName: {{ quote $ref.name }}
            {{- with $ref.key }}
            items: [{key: {{ quote . }}, path: {{ quote . }}}]
            {{- end }}
        {{- end }}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tenure.selector" . | nindent 14 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
