# What `dexaflow push --server` printed. Tasks' pods take their runtime from it too.
image: ""
imagePullSecrets: []

# A Secret with DEXAFLOW_DATABASE_URL and DEXAFLOW_SECRET_KEY. All of its keys become variables of
# the server, so it can also hold DEXAFLOW_ADMIN_PASSWORD and the storage's credentials.
existingSecret: ""

# For bundles and logs. Give one of the two.
storage:
  url: ""  # such as s3://bucket/prefix
  existingClaim: ""  # ReadWriteMany, if the replicas may be on several nodes

server:
  replicas: 2
  strategy: {}
  # Further variables, as in a container's `env`. Tasks get those that begin with AIRFLOW_.
  env: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  serviceAccountAnnotations: {}
  # Further fields of the spec of its pods and of the migration's, such as tolerations.
  podSpec: {}

ingress:
  host: ""  # with none, no Ingress is made; tasks' links to their logs use it too
  className: ""
  tlsSecret: ""
  # A bundle can take 272 MiB, so raise your controller's limit on a request's size here.
  annotations: {}
  # The controller's addresses or networks, whose X-Forwarded-For and X-Forwarded-Proto count.
  trustedProxies: []

# Each of these counts for each version of a project that is in use. A target or a project can set
# its own slots, pool sizes and pod template.
workers:
  slots: 8  # tasks at once in one pod
  minIdleWorkers: 1
  maxWorkers: 10
  idleSeconds: 120
  startSeconds: 300  # for a pod to be placed, pulled and connected
  # A pod's metadata and spec. The container named `agent` is the one that runs tasks.
  podTemplate:
    spec:
      containers:
        - name: agent
          resources:
            requests: {cpu: 250m, memory: 1Gi}
