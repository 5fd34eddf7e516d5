# Generated from the Go types by "go generate ./api". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerrollouts.tenure.dev
  annotations:
    # To delete the definition is to delete every resource, and so every deployment.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: tenure.dev
  scope: Namespaced
  names: {kind: WorkerRollout, listKind: WorkerRolloutList, plural: workerrollouts, singular: workerrollout}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Current, type: string, jsonPath: .status.current}
        - {name: Target, type: string, jsonPath: .status.target}
        - {name: Percent, type: number, jsonPath: .status.percent}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Revision, type: integer, jsonPath: .status.revision, priority: 1}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          description: WorkerRollout keeps the spec of one Temporal Worker Deployment, which
            Tenure applies and reports on.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: spec is a Tenure spec. Its name defaults to NAMESPACE/NAME, and its
                pods run in the resource's own namespace.
              properties:
                apiVersion:
                  description: apiVersion is the version of this format.
                  type: string
                buildId:
                  description: buildId is the build to roll out. It may have ASCII letters,
                    digits, ., _ and -. It is required, unless it is derived from an image or
                    given with --build-id.
                  type: string
                compute:
                  description: compute names exactly one provider, which runs the workers, and
                    holds its settings.
                  properties:
                    cloudRun:
                      description: cloudRun runs each build as a Cloud Run worker pool.
                      properties:
                        args:
                          description: args are the arguments to the image's entry point.
                          items:
                            type: string
                          type: array
                        cpu:
                          description: cpu is the limit for each instance, as in 2.
                          x-kubernetes-preserve-unknown-fields: true
                        env:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: 'env holds environment variables. A literal value is
                            stored in the history, so pass each credential as {secret: NAME}.'
                          type: object
                        image:
                          description: image is a container image. With a fixed tag or a digest,
                            the build id may be left out.
                          type: string
                        memory:
                          description: memory is the limit for each instance, as in 1Gi.
                          type: string
                        project:
                          description: project is the project's id or number.
                          type: string
                        region:
                          description: region is a Cloud Run region, such as us-central1.
                          type: string
                        replicas:
                          description: replicas is how many instances run.
                          type: integer
                        serviceAccount:
                          description: serviceAccount is the email address that the workers
                            run as. The operator must allow it.
                          type: string
                        subnet:
                          description: subnet is a VPC subnet's name, or projects/P/regions/R/subnetworks/NAME.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kubernetes:
                      description: kubernetes runs each version as a Kubernetes Deployment.
                      properties:
                        attach:
                          description: attach holds manifests, such as an autoscaler, of which
                            each version gets its own copies.
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        connection:
                          description: connection is how the workers reach Temporal. It defaults
                            to the control plane's address.
                          properties:
                            address:
                              description: address is host:port, or a gRPC target such as dns:///host:port.
                                It defaults to the control plane's, if nothing else is set.
                              type: string
                            apiKeySecretRef:
                              description: apiKeySecretRef names the key of a Secret that holds
                                an API key.
                              properties:
                                key:
                                  description: key is the key in the Secret.
                                  type: string
                                name:
                                  description: name is the Secret's name.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            serverName:
                              description: serverName is the name to expect in the TLS certificate.
                              type: string
                            tlsSecretRef:
                              description: tlsSecretRef names a Secret with tls.crt and tls.key.
                              properties:
                                name:
                                  description: name is the Secret's name.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        minReadySeconds:
                          description: minReadySeconds is how long a pod must be ready before
                            it counts.
                          type: integer
                        namespace:
                          description: namespace is where the version runs. It defaults to the
                            namespace of the control plane's kubeconfig.
                          type: string
                        pools:
                          additionalProperties:
                            properties:
                              attach:
                                description: attach holds manifests of which the pool gets its
                                  own copies. An empty list is none.
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                                type: array
                              connection:
                                description: connection is how the pool's workers reach Temporal.
                                properties:
                                  address:
                                    description: address is host:port, or a gRPC target such
                                      as dns:///host:port. It defaults to the control plane's,
                                      if nothing else is set.
                                    type: string
                                  apiKeySecretRef:
                                    description: apiKeySecretRef names the key of a Secret that
                                      holds an API key.
                                    properties:
                                      key:
                                        description: key is the key in the Secret.
                                        type: string
                                      name:
                                        description: name is the Secret's name.
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  serverName:
                                    description: serverName is the name to expect in the TLS
                                      certificate.
                                    type: string
                                  tlsSecretRef:
                                    description: tlsSecretRef names a Secret with tls.crt and
                                      tls.key.
                                    properties:
                                      name:
                                        description: name is the Secret's name.
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              minReadySeconds:
                                description: minReadySeconds is how long a pod must be ready
                                  before it counts.
                                type: integer
                              replicas:
                                description: replicas is a fixed count.
                                type: integer
                              scale:
                                description: scale takes the place of the spec's own, field
                                  by field.
                                properties:
                                  draining:
                                    description: draining is the fewest workers that a draining
                                      version shrinks to. At 0 it sleeps until it has work.
                                    type: integer
                                  max:
                                    description: max is the most workers. Setting it makes Tenure
                                      size the version by its backlog, so it cannot be combined
                                      with replicas or an autoscaler.
                                    type: integer
                                  min:
                                    description: min is the fewest workers of a live version,
                                      and needs max. The default is 1. A pool that polls for
                                      no workflow tasks may have 0.
                                    type: integer
                                  queueDelay:
                                    description: queueDelay is the task queue delay that Tenure
                                      tries to stay under by adding workers.
                                    x-kubernetes-preserve-unknown-fields: true
                                  quietAfter:
                                    description: quietAfter is how long workers must be spare
                                      before any is stopped.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              strategy:
                                description: strategy says how the pool's pods are replaced.
                                properties:
                                  rollingUpdate:
                                    description: rollingUpdate bounds how many pods are added
                                      and missing meanwhile.
                                    properties:
                                      maxSurge:
                                        description: maxSurge is how many pods may be added.
                                          The default is 25%.
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxUnavailable:
                                        description: maxUnavailable is how many pods may be
                                          missing. The default is 0.
                                        x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type:
                                    description: type is RollingUpdate, which is the default,
                                      or Recreate to stop every pod before the first new one
                                      starts.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              taskQueues:
                                description: taskQueues are those that the pool's workers poll.
                                  The build gets no traffic until they do.
                                items:
                                  type: string
                                type: array
                              template:
                                description: template is the pool's whole pod template. It is
                                  not merged with the one beside pools.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: pools are several kinds of worker in one version, by
                            name, each with a Deployment of its own. Each pool inherits the
                            settings that it does not give itself.
                          type: object
                        replicas:
                          description: replicas is a fixed count. Leave it out if an autoscaler
                            sets the count.
                          type: integer
                        strategy:
                          description: strategy says how pods are replaced within a version,
                            as for a restart. By default Kubernetes adds 25% more pods, and
                            stops no pod until another is ready.
                          properties:
                            rollingUpdate:
                              description: rollingUpdate bounds how many pods are added and
                                missing meanwhile.
                              properties:
                                maxSurge:
                                  description: maxSurge is how many pods may be added. The default
                                    is 25%.
                                  x-kubernetes-preserve-unknown-fields: true
                                maxUnavailable:
                                  description: maxUnavailable is how many pods may be missing.
                                    The default is 0.
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: type is RollingUpdate, which is the default, or Recreate
                                to stop every pod before the first new one starts.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          description: template is a pod template. Its first container is the
                            worker. 'tenure validate' checks each field of it. It is required,
                            unless every pool has its own.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    lambda:
                      description: lambda publishes an AWS Lambda function version for each
                        build, which Temporal invokes.
                      properties:
                        env:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: 'env holds environment variables. A literal value is
                            stored in the history, so pass each credential as {secret: NAME}.'
                          type: object
                        externalId:
                          description: externalId is the external id that the role's trust policy
                            asks for.
                          x-kubernetes-preserve-unknown-fields: true
                        function:
                          description: function is the bare name of a function that exists.
                          type: string
                        image:
                          description: image is an image in ECR. With a fixed tag or a digest,
                            the build id may be left out.
                          type: string
                        invokeRole:
                          description: invokeRole is the ARN of the role that Temporal assumes
                            to invoke the function.
                          type: string
                        region:
                          description: region is the function's region, such as us-east-1.
                          type: string
                        s3:
                          description: s3 is a zip file, in place of an image.
                          properties:
                            bucket:
                              description: bucket is the bucket's name.
                              type: string
                            key:
                              description: key is the zip file's key.
                              type: string
                            version:
                              description: version is the object's version.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    serverless:
                      description: 'serverless is Temporal''s own compute config: the server
                        starts workers when there are tasks.'
                      properties:
                        scalingGroups:
                          additionalProperties:
                            properties:
                              provider:
                                description: provider is what Temporal starts.
                                properties:
                                  details:
                                    description: 'details are the type''s own settings. {secret:
                                      NAME} can stand for any string.'
                                    x-kubernetes-preserve-unknown-fields: true
                                  type:
                                    description: type is any type that the server has.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              scaler:
                                description: scaler is how Temporal scales it. It defaults to
                                  the scaler of the provider's type.
                                properties:
                                  details:
                                    description: 'details are the type''s own settings. {secret:
                                      NAME} can stand for any string.'
                                    x-kubernetes-preserve-unknown-fields: true
                                  type:
                                    description: type is any type that the server has.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              taskQueueTypes:
                                description: taskQueueTypes are the tasks that this group takes.
                                  The default is all that no other group names.
                                items:
                                  type: string
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: scalingGroups holds the groups by their ids.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                deletionPolicy:
                  description: deletionPolicy is Delete to have the deployment deleted with
                    the resource, once its open work has ended. Orphan leaves its routing and
                    its workers as they are. The default is Delete.
                  type: string
                exclusive:
                  description: exclusive makes Tenure hold Temporal's manager identity, so that
                    nobody else can change routing.
                  type: boolean
                name:
                  description: name names the Worker Deployment. It may have ASCII letters,
                    digits, _, - and /.
                  type: string
                probe:
                  description: probe says how live versions are checked.
                  properties:
                    interval:
                      description: interval is the longest time between two checks, and at least
                        1s.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                retire:
                  description: retire says when old versions are removed. A version with open
                    work always stays.
                  properties:
                    deleteAfter:
                      description: deleteAfter is how long a drained version keeps its record
                        and its compute. It cannot be less than scaleDownAfter.
                      x-kubernetes-preserve-unknown-fields: true
                    keep:
                      description: keep is how many previously current builds are kept, scaled
                        down.
                      type: integer
                    scaleDownAfter:
                      description: scaleDownAfter is how long a drained version keeps its workers.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                rollout:
                  description: rollout says how traffic moves to the build.
                  properties:
                    bake:
                      description: bake is how long after promotion a failed check or an abort
                        still returns the traffic to the previous build.
                      x-kubernetes-preserve-unknown-fields: true
                    deadline:
                      description: deadline is how long the workers have to start, and the gate
                        to pass, before the rollout fails. Holds and pauses do not count.
                      x-kubernetes-preserve-unknown-fields: true
                    dropTaskQueues:
                      description: dropTaskQueues are queues that this build stops serving on
                        purpose. * matches any text.
                      items:
                        type: string
                      type: array
                    gate:
                      description: gate is a workflow that must pass on the new build before
                        it gets traffic.
                      properties:
                        input:
                          description: 'input is the workflow''s one argument, if any. {secret:
                            NAME} can stand for a string.'
                          x-kubernetes-preserve-unknown-fields: true
                        taskQueue:
                          description: taskQueue defaults to the build's first workflow task
                            queue. On a queue that the build does not serve, the workflow runs
                            unpinned.
                          type: string
                        timeout:
                          description: timeout is how long the workflow may run.
                          x-kubernetes-preserve-unknown-fields: true
                        workflow:
                          description: workflow is the workflow's type.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    health:
                      description: health says how the build is judged by its traffic.
                      properties:
                        checks:
                          description: checks are your own tests. Each is a workflow, or a Prometheus
                            query with min or max.
                          items:
                            properties:
                              input:
                                description: 'input is the workflow''s one argument, if any.
                                  {secret: NAME} can stand for a string.'
                                x-kubernetes-preserve-unknown-fields: true
                              max:
                                description: max is the highest value that a series may have.
                                x-kubernetes-preserve-unknown-fields: true
                              min:
                                description: min is the lowest value that a series may have.
                                x-kubernetes-preserve-unknown-fields: true
                              prometheus:
                                description: prometheus is an instant query. Inside its quoted
                                  strings, {{buildId}} and {{deployment}} stand for the new
                                  build.
                                type: string
                              taskQueue:
                                description: taskQueue defaults to the build's first workflow
                                  task queue.
                                type: string
                              timeout:
                                description: timeout is how long the workflow may run.
                                x-kubernetes-preserve-unknown-fields: true
                              workflow:
                                description: workflow is the workflow's type.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        enabled:
                          description: enabled says whether the build is judged.
                          type: boolean
                        minSamples:
                          description: minSamples is how many workflows must have closed on
                            the new build before a step or the bake ends.
                          type: integer
                        slowdown:
                          description: slowdown is how many times longer a workflow type may
                            take than on the last good build. An extra 30s is always allowed.
                            It is at least 1, or 0 for no limit.
                          x-kubernetes-preserve-unknown-fields: true
                        tolerance:
                          description: 'tolerance is how far the share of workflows that go
                            wrong, per type, may exceed the last good build''s: 0.05, or 5%,
                            allows 7% against 2%.'
                          x-kubernetes-preserve-unknown-fields: true
                        types:
                          additionalProperties:
                            properties:
                              slowdown:
                                description: slowdown overrides health.slowdown.
                                x-kubernetes-preserve-unknown-fields: true
                              tolerance:
                                description: tolerance overrides health.tolerance.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: types holds overrides for single workflow types, by exact
                            name.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    probation:
                      description: probation is how long, at most, unproven workflow types are
                        still judged after the rollout is Ready. 0s turns it off, and is the
                        default if bake is 0s.
                      x-kubernetes-preserve-unknown-fields: true
                    replay:
                      description: replay tests the build on the open workflows that it would
                        inherit, before it gets traffic.
                      properties:
                        enabled:
                          description: enabled says whether rollouts and rescues replay workflows.
                          type: boolean
                        maxWorkflows:
                          description: maxWorkflows limits how many are replayed.
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    steps:
                      description: steps are the stages of a progressive rollout, in rising
                        order.
                      items:
                        properties:
                          approve:
                            description: approve makes the step wait for 'tenure promote' after
                              its hold.
                            type: boolean
                          hold:
                            description: hold is how long the step lasts.
                            x-kubernetes-preserve-unknown-fields: true
                          percent:
                            description: percent is the share of new workflows that start on
                              the build. 10 and 10% are the same. At 0 it gets only workflows
                              that are sent to it explicitly.
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    strategy:
                      description: strategy is allAtOnce to make the build current once its
                        workers poll, progressive to ramp through the steps first, or manual
                        to wait for 'tenure promote'. The default is progressive if there are
                        steps, otherwise allAtOnce.
                      type: string
                    takeTaskQueues:
                      description: takeTaskQueues are queues that this deployment takes from
                        another on purpose. * matches any text.
                      items:
                        type: string
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                scale:
                  description: scale says how many workers a version has.
                  properties:
                    draining:
                      description: draining is the fewest workers that a draining version shrinks
                        to. At 0 it sleeps until it has work.
                      type: integer
                    max:
                      description: max is the most workers. Setting it makes Tenure size the
                        version by its backlog, so it cannot be combined with replicas or an
                        autoscaler.
                      type: integer
                    min:
                      description: min is the fewest workers of a live version, and needs max.
                        The default is 1. A pool that polls for no workflow tasks may have 0.
                      type: integer
                    queueDelay:
                      description: queueDelay is the task queue delay that Tenure tries to stay
                        under by adding workers.
                      x-kubernetes-preserve-unknown-fields: true
                    quietAfter:
                      description: quietAfter is how long workers must be spare before any is
                        stopped.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                taskQueues:
                  description: taskQueues are the queues that the build must poll before it
                    gets traffic. The default is the current version's queues.
                  items:
                    type: string
                  type: array
                temporalNamespace:
                  description: temporalNamespace is the deployment's. It is needed only where
                    the resource's Kubernetes namespace is granted to several.
                  type: string
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              default:
                observedGeneration: -1
              description: status is the deployment's status, with the conditions Ready, Reconciling,
                Stalled and Degraded.
              properties:
                applied:
                  description: applied is the digest of the last spec that the deployment took
                    from this resource.
                  type: string
                conditions:
                  description: conditions follow the conventions of kstatus.
                  items:
                    properties:
                      lastTransitionTime:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      reason:
                        type: string
                      status:
                        type: string
                      type:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                current:
                  description: current and Ramping are empty for unversioned workers.
                  type: string
                deletedIn:
                  description: deletedIn is set once somebody has deleted the deployment, or
                    let it go. It is the Temporal namespace that its workflow was in.
                  type: string
                deletionBegun:
                  description: deletionBegun is true once the deployment has accepted the deletion
                    of this resource.
                  type: boolean
                deployment:
                  description: deployment is the one that the resource is for. It is written
                    before anything is sent there.
                  properties:
                    name:
                      type: string
                    temporalNamespace:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                differs:
                  type: boolean
                failure:
                  description: failure says why the latest rollout failed, while the phase is
                    Degraded and not Failed.
                  type: string
                frozen:
                  description: frozen is true from a pause with no rollout under way until the
                    next resume.
                  type: boolean
                gate:
                  properties:
                    message:
                      type: string
                    verdict:
                      type: string
                    workflowId:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                health:
                  properties:
                    baseline:
                      description: baseline is the build that it is compared with, empty for
                        unversioned workers.
                      type: string
                    closed:
                      description: closed is how many workflows have closed on the target.
                      type: integer
                    examples:
                      description: examples are the ids of a few workflows that went wrong.
                      items:
                        type: string
                      type: array
                    findings:
                      items:
                        properties:
                          baseline:
                            properties:
                              failed:
                                type: integer
                              total:
                                type: integer
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          measure:
                            type: string
                          message:
                            type: string
                          new:
                            description: new and Baseline are absent for a measure that compares
                              nothing.
                            properties:
                              failed:
                                type: integer
                              total:
                                type: integer
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type:
                            description: type is the workflow type that it is about, or empty
                              for all of the build's work.
                            type: string
                          verdict:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    lastCheckTime:
                      type: string
                    message:
                      type: string
                    probationUntil:
                      description: probationUntil is set while those are still judged, though
                        the rollout is over.
                      type: string
                    types:
                      description: types has up to 20 workflow types, those that matter most
                        first.
                      items:
                        properties:
                          baseline:
                            properties:
                              failed:
                                type: integer
                              finished:
                                description: finished have completed or continued as new, and
                                  Failed have failed or timed out.
                                type: integer
                              late:
                                description: late took too long or are overdue, and Stuck have
                                  a workflow task or an activity that keeps failing.
                                type: integer
                              stuck:
                                type: integer
                              total:
                                type: integer
                              usualTime:
                                description: usualTime is the time within which half of the
                                  finished ones finished.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          examples:
                            description: examples are the ids of a few workflows that went wrong
                              on the target.
                            items:
                              type: string
                            type: array
                          message:
                            description: message says what is wrong or unusual. It is empty
                              if the counts say it all.
                            type: string
                          new:
                            properties:
                              failed:
                                type: integer
                              finished:
                                description: finished have completed or continued as new, and
                                  Failed have failed or timed out.
                                type: integer
                              late:
                                description: late took too long or are overdue, and Stuck have
                                  a workflow task or an activity that keeps failing.
                                type: integer
                              stuck:
                                type: integer
                              total:
                                type: integer
                              usualTime:
                                description: usualTime is the time within which half of the
                                  finished ones finished.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type:
                            type: string
                          verdict:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    unproven:
                      description: unproven names up to 20 of the types that have yet to prove
                        themselves on the target, and UnprovenCount counts them all.
                      items:
                        type: string
                      type: array
                    unprovenCount:
                      type: integer
                    verdict:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                lastEvent:
                  description: lastEvent is the last of the deployment's events that has become
                    a Kubernetes Event.
                  properties:
                    seq:
                      type: integer
                    time:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                message:
                  description: message says what is awaited and what would move it on.
                  type: string
                name:
                  type: string
                observedGeneration:
                  description: observedGeneration is the generation of the spec that the conditions
                    are about.
                  type: integer
                overruled:
                  description: overruled is true while a person has set the resource's spec
                    aside, or called its deletion off. It outlasts a terminated workflow.
                  type: boolean
                owner:
                  description: owner is that of the last apply that named one. Differs is true
                    if a rollback, or somebody else's spec, has since replaced what it applied.
                  properties:
                    digest:
                      description: digest is the owner's fingerprint of the spec.
                      type: string
                    name:
                      description: name identifies the owner.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                percent:
                  x-kubernetes-preserve-unknown-fields: true
                phase:
                  type: string
                probing:
                  description: probing is true while a probe is asked for or under way.
                  type: boolean
                ramping:
                  type: string
                reason:
                  type: string
                replay:
                  properties:
                    breaks:
                      description: breaks and EarlierBreaks are examples of Broken and of BrokenBefore,
                        with one of each type before a second of any.
                      items:
                        properties:
                          event:
                            description: event and EventType are the event that does not replay,
                              or if the SDK does not say which, the first that its workflow
                              task wrote. Event is 0 if that task was not found.
                            type: integer
                          eventType:
                            type: string
                          message:
                            description: message is the SDK's, without any of the workflow's
                              data.
                            type: string
                          runId:
                            type: string
                          type:
                            type: string
                          workflowId:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    broken:
                      type: integer
                    brokenBefore:
                      description: brokenBefore cannot be replayed by the current build either,
                        and so are no evidence.
                      type: integer
                    earlierBreaks:
                      items:
                        properties:
                          event:
                            description: event and EventType are the event that does not replay,
                              or if the SDK does not say which, the first that its workflow
                              task wrote. Event is 0 if that task was not found.
                            type: integer
                          eventType:
                            type: string
                          message:
                            description: message is the SDK's, without any of the workflow's
                              data.
                            type: string
                          runId:
                            type: string
                          type:
                            type: string
                          workflowId:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    gaps:
                      description: gaps say why workflows were not checked.
                      items:
                        properties:
                          example:
                            description: example is the id of one of them.
                            type: string
                          why:
                            type: string
                          workflows:
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    message:
                      type: string
                    notChecked:
                      type: integer
                    open:
                      description: open is how many workflows the build would inherit. The counts
                        are of those that were chosen.
                      type: integer
                    passed:
                      type: integer
                    types:
                      description: types has the same counts for each workflow type, those that
                        broke first.
                      items:
                        properties:
                          broken:
                            type: integer
                          brokenBefore:
                            description: brokenBefore cannot be replayed by the current build
                              either, and so are no evidence.
                            type: integer
                          notChecked:
                            type: integer
                          passed:
                            type: integer
                          type:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    verdict:
                      description: verdict is Unknown while it runs, and NotEnoughEvidence if
                        none broke and some could not be checked.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                rescue:
                  properties:
                    dryRun:
                      type: boolean
                    examples:
                      description: examples are the ids of a few of those found in a dry run,
                        or else of those that failed.
                      items:
                        type: string
                      type: array
                    failed:
                      type: integer
                    found:
                      description: found is how many workflows the rescue is about. Failed counts
                        those that are broken, failed, refused or overridden, and Rescued those
                        that are unproven, replayed, running or completed.
                      type: integer
                    from:
                      type: string
                    message:
                      type: string
                    mode:
                      type: string
                    outcomes:
                      additionalProperties:
                        type: integer
                      description: outcomes counts the workflows by what became of them. At
                        the end they add up to Found.
                      type: object
                    query:
                      type: string
                    rescued:
                      type: integer
                    since:
                      type: string
                    to:
                      type: string
                    verdict:
                      description: verdict is unknown until the rescue is over. It is [VerdictNotEnoughEvidence]
                        if no workflow failed and some are unproven.
                      type: string
                    workflows:
                      description: workflows names up to 100 of them, or as many as fit into
                        32 KiB, worst outcome first.
                      items:
                        properties:
                          message:
                            type: string
                          outcome:
                            type: string
                          workflowId:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                revision:
                  description: revision rises with each accepted change. It is the conflict
                    token.
                  type: integer
                rollout:
                  description: 'rollout identifies the latest rollout: it is the revision that
                    began it.'
                  type: integer
                since:
                  type: string
                step:
                  type: integer
                steps:
                  description: steps are those of the latest rollout, and Step counts from 1
                    the one that it is at. Step is 0 before the first and after the last.
                  items:
                    properties:
                      approve:
                        description: approve makes the step wait for 'tenure promote' after
                          its hold.
                        type: boolean
                      hold:
                        description: hold is how long the step lasts.
                        x-kubernetes-preserve-unknown-fields: true
                      percent:
                        description: percent is the share of new workflows that start on the
                          build. 10 and 10% are the same. At 0 it gets only workflows that are
                          sent to it explicitly.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                suspected:
                  description: suspected is a fault of the current build that Tenure has only
                    just seen. Within seconds it either ends or makes the deployment Degraded.
                  type: string
                target:
                  type: string
                until:
                  description: until is when the hold or the bake ends, while its clock runs.
                  type: string
                versions:
                  description: versions are the deployment's versions, oldest first.
                  items:
                    properties:
                      asleep:
                        description: asleep is true if the version waits with no worker until
                          it has work.
                        type: boolean
                      buildId:
                        type: string
                      managed:
                        description: managed is false for a version that Tenure leaves alone
                          until a person retires it.
                        type: boolean
                      marked:
                        description: marked says why the build cannot be rolled out until a
                          retry.
                        type: string
                      onDemand:
                        description: onDemand is true if Temporal starts the workers when there
                          are tasks.
                        type: boolean
                      pinned:
                        description: 'pinned is the last count of open workflows pinned to the
                          version. It is absent if there is none: only superseded versions are
                          counted.'
                        type: integer
                      pools:
                        description: pools has the workers by pool, if the version's settings
                          name pools.
                        items:
                          properties:
                            asleep:
                              type: boolean
                            name:
                              type: string
                            saved:
                              type: integer
                            sizing:
                              type: string
                            taskQueues:
                              items:
                                type: string
                              type: array
                            workers:
                              properties:
                                desired:
                                  type: integer
                                ready:
                                  type: integer
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      provider:
                        type: string
                      saved:
                        description: saved is how many workers it has lost by shrinking. Sizing
                          says why a version with no pools has its size, unless that is simply
                          what its settings give.
                        type: integer
                      since:
                        type: string
                      sizing:
                        type: string
                      state:
                        type: string
                      validation:
                        properties:
                          errorMessage:
                            description: errorMessage is empty if the probe passed.
                            type: string
                          inconclusive:
                            description: inconclusive is true if the error is the probe's own,
                              and says nothing about the version.
                            type: boolean
                          lastCheckTime:
                            type: string
                          note:
                            description: note says what a weaker probe than the usual one left
                              out.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      waitingFor:
                        description: waitingFor is what holds up the version's retirement, and
                          Since from when.
                        type: string
                      workers:
                        description: workers is absent if Tenure does not run the version's
                          workers, or none stands by.
                        properties:
                          desired:
                            type: integer
                          ready:
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                warnings:
                  description: warnings are faults that do not change the phase.
                  items:
                    type: string
                  type: array
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
