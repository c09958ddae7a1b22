{{- $storage := .Values.storage }}
{{- if eq (empty $storage.url) (empty $storage.existingClaim) }}
{{- fail "Set one of storage.url and storage.existingClaim." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "dexaflow.labels" . | nindent 4 }}
data:
  workers.json: |
    {{- include "dexaflow.workers" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "dexaflow.labels" . | nindent 4 }}
spec:
  selector: {{- include "dexaflow.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 8080}
    - {name: agents, port: 8081}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "dexaflow.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.server.replicas }}
  strategy: {{ toJson .Values.server.strategy }}
  selector:
    matchLabels: {{- include "dexaflow.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dexaflow.labels" . | nindent 8 }}
      annotations:
        checksum/workers: {{ include "dexaflow.workers" . | sha256sum }}
    spec:
      {{- include "dexaflow.pod" . | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: server
          {{- include "dexaflow.container" . | nindent 10 }}
          args: [server, --host=0.0.0.0, --port=8080, --agent-port=8081]
          env:
            - name: DEXAFLOW_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: DEXAFLOW_KUBERNETES_OPTIONS, value: /etc/dexaflow/workers.json}
            - {name: DEXAFLOW_STORAGE_URL, value: {{ $storage.url | default "/storage" | quote }}}
            {{- with .Values.ingress.trustedProxies }}
            - {name: DEXAFLOW_TRUSTED_PROXIES, value: {{ join "," . | quote }}}
            {{- end }}
            {{- if and .Values.ingress.host (not (contains "AIRFLOW__API__BASE_URL" (toJson .Values.server.env))) }}
            - name: AIRFLOW__API__BASE_URL
              value: {{ printf "%s://%s" (.Values.ingress.tlsSecret | empty | ternary "http" "https") .Values.ingress.host | quote }}
            {{- end }}
            {{- range .Values.server.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: agents, containerPort: 8081}
          {{- $ask := dict "httpGet" (dict "path" "/api/v2/version" "port" "http") "timeoutSeconds" 5 }}
          startupProbe: {{ merge (dict "periodSeconds" 1 "failureThreshold" 180) $ask | toJson }}
          readinessProbe: {{ merge (dict "periodSeconds" 5) $ask | toJson }}
          livenessProbe: {{ merge (dict "failureThreshold" 6) $ask | toJson }}
          lifecycle:
            # Requests keep coming until every proxy has heard that this pod is leaving.
            preStop:
              exec: {command: [python, -S, -c, "import time; time.sleep(3)"]}
          volumeMounts:
            - {name: options, mountPath: /etc/dexaflow}
            {{- if $storage.existingClaim }}
            - {name: storage, mountPath: /storage}
            {{- end }}
      volumes:
        - name: options
          configMap: {name: {{ .Release.Name }}}
        {{- with $storage.existingClaim }}
        - name: storage
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
{{- if gt (int .Values.server.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "dexaflow.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "dexaflow.labels" . | nindent 6 }}
{{- end }}
