# Values for deploy/chart, as the guide installs it on the test cluster.
image: {repository: tenure, tag: guide}
temporal: {address: "127.0.0.1:7300"}
allow: {namespaces: [shop]}

# Only the test cluster needs the rest. It has no pod network and no Services, so
# every pod shares the machine's network, and two replicas would want the same port.
replicas: 1
hostNetwork: true
httpPort: 18080
extraArgs: ["--http-address=127.0.0.1:18080"]
podSecurity: privileged      # lets the workers use the machine's network too
extraEnv:
  - {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}
  - {name: KUBERNETES_SERVICE_PORT, value: "18000"}
