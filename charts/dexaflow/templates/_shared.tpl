{{- define "dexaflow.labels" -}}
app.kubernetes.io/name: dexaflow
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* What the server's pods and the migration's have in common. */}}
{{- define "dexaflow.pod" -}}
{{- $user := dict "runAsNonRoot" true "fsGroup" 50000 "fsGroupChangePolicy" "OnRootMismatch" }}
{{- $_ := set $user "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $spec := dict "securityContext" $user "enableServiceLinks" false "imagePullSecrets" .Values.imagePullSecrets }}
{{- toYaml (mergeOverwrite $spec .Values.server.podSpec) }}
{{- end }}

{{- define "dexaflow.container" -}}
image: {{ required "Set image to what `dexaflow push --server` prints." .Values.image | quote }}
envFrom:
  - secretRef:
      name: {{ required "Set existingSecret to a Secret with DEXAFLOW_DATABASE_URL and DEXAFLOW_SECRET_KEY." .Values.existingSecret | quote }}
resources: {{ toJson .Values.server.resources }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "dexaflow.workers" -}}
{{- $workers := deepCopy .Values.workers }}
{{- $_ := merge $workers.podTemplate (dict "spec" (dict "imagePullSecrets" .Values.imagePullSecrets)) }}
{{- $url := printf "ws://%s.%s.svc:8081" .Release.Name .Release.Namespace }}
{{- $withheld := dict "secret" .Values.existingSecret "serviceAccount" .Release.Name "claim" .Values.storage.existingClaim }}
{{- $ours := dict "name" .Release.Name "image" .Values.image "agentUrl" $url "withheld" $withheld }}
{{- toPrettyJson (merge $workers $ours) }}
{{- end }}
