apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migration
  labels: {{- include "dexaflow.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    spec:
      {{- include "dexaflow.pod" . | nindent 6 }}
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: migration
          {{- include "dexaflow.container" . | nindent 10 }}
          args: [db, migrate]
