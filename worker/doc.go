// Package worker runs Tenure's control plane inside a Go program: on a worker
// of its own with [New], or on one that the program already has with [Plugin].
//
// Either way it works through the program's client, and so with its credentials,
// codec, logger and metrics handler. It keeps no global state, and the names of
// all its workflows and activities begin with "tenure.".
//
// Any number of replicas may poll one task queue, if they all see the same compute.
//
// One program can run Tenure for several namespaces. Give each its own providers, since a provider's options
// hold that namespace's grants. The program opens and closes the providers, and links only those that it
// imports. It links neither the Temporal server nor the controller of WorkerRollout resources.
//
// To add a provider of your own, implement [provider.Runner], test it with package providertest, and put it
// into [Options.Providers]. Its name becomes a key under compute in a spec, whose value reaches it as JSON.
//
// # Sharing a worker
//
// Every worker on the task queue needs its own instance of the plugin. Start fails if the worker has
// DisableWorkflowWorker, LocalActivityWorkerOnly or the panic policy FailWorkflow. Tenure's interceptor comes
// last and passes other workflows through. The ids of deployments' workflows begin with "tenure/".
//
// Tenure's activities share the worker's slots and rate limits. One that cannot start in time fails and is
// tried again, so use [New] if the worker is often saturated. When a replica dies, the next workflow task
// waits for it for the worker's StickyScheduleToStartTimeout, which New sets to 2 seconds.
//
// On a versioned worker, Tenure's workflows are AutoUpgrade whatever the worker's default. They follow the
// deployment to each new build, even in the middle of a rollout, and never keep an old build alive. Do not let
// Tenure manage that deployment: a broken build would take the control plane down with it.
//
// # Metrics
//
// The client's handler gets tenure_rollouts, tenure_rollout_duration and tenure_events, with the SDK's labels,
// and adds its own suffixes. Pass the same handler as [Options.Metrics] to get the gauges too.
//
// # Encrypting payloads
//
// Tenure uses the client's converters. The data converter must encode structs as plain JSON before the codec.
// Encrypt failures too, since their text can quote a spec:
//
//	sealing := converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), codec)
//	c, err := client.Dial(client.Options{
//		DataConverter: sealing,
//		FailureConverter: temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{
//			DataConverter: sealing, EncodeCommonAttributes: true,
//		}),
//	})
//
// The tenure and temporal commands then need a codec server with the same keys, such as
// converter.NewPayloadCodecHTTPHandler(codec).
//
// Keep the codec local, with its keys in memory, because the SDK does not retry a payload that fails to decode.
// Such a signal is refused, and a sweep or a first run with such an input fails. A deployment's state is safe:
// if it cannot be decoded after continue-as-new, only the workflow task fails, until the codec works again.
package worker
