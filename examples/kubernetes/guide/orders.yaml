apiVersion: tenure.dev/v1
kind: WorkerRollout
metadata: {name: orders, namespace: shop}
spec:
  taskQueues: [orders]
  compute:
    kubernetes:
      replicas: 2
      template:
        spec:
          hostNetwork: true    # only for the test cluster
          containers:
            - name: worker
              image: orders:v1
  rollout:
    steps:
      - {percent: 50, approve: true}
    bake: 5s
  retire: {scaleDownAfter: 5s, deleteAfter: 10s}
