version: 0.1
log: {level: warn}
http: {addr: "127.0.0.1:5000"}
storage:
  filesystem: {rootdirectory: /var/lib/registry}
  delete: {enabled: true}
