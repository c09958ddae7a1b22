schema_version: "1.0"
# Once it is deployed, its tasks launch their pods as this account, from pod-launcher.yaml.
workers:
  pod_template:
    spec:
      serviceAccountName: pod-launcher
