# docs/install.md describes each value.

image:
  # Both are required. `make image` builds and pushes the image.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Every replica works. Temporal spreads the tasks, so there is no leader.
replicas: 2

temporal:
  # Required: HOST:PORT.
  address: ""
  # The one Temporal namespace to serve. For several, use teams.
  namespaces: [default]
  # A Temporal namespace for Tenure's own workflows, so that applications cannot command it.
  controlNamespace: ""
  taskQueue: tenure
  # Any of the four values below turns TLS on too.
  tls: false
  serverName: ""
  # Secrets in the release's namespace. They are the control plane's alone:
  # workers get theirs from the spec's connection.
  apiKeySecretRef: {} # {name: temporal, key: api-key}
  tlsSecretRef: {} # {name: temporal-client}, with tls.crt and tls.key
  caSecretRef: {} # {name: temporal-ca, key: ca.crt}

providers: [kubernetes]

# What a spec may ask for. These set both the allow-lists and the Roles.
allow:
  # Where workers may run, or ["*"] for anywhere but the release's namespace.
  namespaces: []
  # What pods may run as beside "default": NAME or NAMESPACE/NAME.
  serviceAccounts: []
  # What may be attached beside HorizontalPodAutoscalers and PodDisruptionBudgets.
  kinds: [] # [{kind: ScaledObject, apiGroup: keda.sh, resource: scaledobjects}]

# The Secret whose keys {secret: NAME} reads.
specSecretRef: {} # {name: tenure-secrets}

# In place of temporal.namespaces, allow and specSecretRef: each Temporal namespace, with what it alone may use.
teams: {}
  # shop-prod:
  #   namespaces: [shop]
  #   serviceAccounts: [orders]
  #   specSecretRef: {name: shop-secrets}

# The Pod Security Standard that workers' templates must meet: restricted, baseline or privileged.
podSecurity: baseline

# Applies WorkerRollout resources, and installs their definition if the cluster lacks it.
watchResources: true

rbac:
  create: true
  # Kubernetes namespaces that are no longer allowed, and where some version still runs.
  formerNamespaces: []
  # Lets Tenure read the workers' Secrets, to hide them in a crashed pod's output.
  # Without it, status does not quote the output of a pod that uses one.
  readSecrets: false
serviceAccount:
  create: true
  # Empty is the release's name.
  name: ""
  annotations: {}

# /healthz, /readyz and /metrics.
httpPort: 8080

# More flags of `tenure serve`, and more variables.
extraArgs: []
extraEnv: []

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
hostNetwork: false
nodeSelector: {}
tolerations: []
affinity: {}
