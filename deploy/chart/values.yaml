# docs/install.md has an example, and the permissions that installing takes.

image:
  # Both are required. `make image` builds and pushes the image.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Every replica works. Temporal spreads the tasks, so there is no leader.
# Above 1, a PodDisruptionBudget lets one go at a time.
replicas: 2

temporal:
  # Required: HOST:PORT.
  address: ""
  # The one Temporal namespace to serve. For several, use teams.
  namespaces: [default]
  # A Temporal namespace for Tenure's own workflows, so that applications cannot command it.
  controlNamespace: ""
  # Each cluster's control plane needs its own.
  taskQueue: tenure
  # Any of the four values below turns TLS on too.
  tls: false
  # The name in the server's certificate.
  serverName: ""
  # Secrets in the release's namespace. They are the control plane's alone:
  # workers get theirs from the spec's connection.
  apiKeySecretRef: {} # {name: temporal, key: api-key}
  tlsSecretRef: {} # {name: temporal-client}, with tls.crt and tls.key
  caSecretRef: {} # {name: temporal-ca, key: ca.crt}

# Also external, serverless, lambda and cloudRun.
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
# A team takes namespaces, serviceAccounts and kinds as allow does, and also specSecretRef,
# podSecurity, computeTypes, lambdaFunctions, gcpProjects and gcpServiceAccounts.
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
  # While no namespace is allowed at all, the release's own counts as one.
  formerNamespaces: []
  # Lets Tenure read the workers' Secrets, to hide them in a crashed pod's output.
  # Without it, status does not quote the output of a pod that uses one.
  readSecrets: false
serviceAccount:
  create: true
  # Empty is the release's name.
  name: ""
  # These can give it a cloud identity.
  annotations: {}

# /healthz, /readyz and /metrics. The port is named http.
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

# These go to the pod as they are.
podAnnotations: {}
podLabels: {}
priorityClassName: ""
hostNetwork: false
nodeSelector: {}
tolerations: []
affinity: {}
