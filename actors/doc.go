// Package actors holds the Proto.Actor actors that run a Millrace job.
//
// Package dstream spawns and connects them, so most programs need nothing from here. To run one
// alone, spawn the props that [Receiver], [BlockManager], [ReceiverTracker], [JobGenerator],
// [JobScheduler], [Executor] or [CheckpointWriter] returns, with probes from package actortest as
// its neighbours. Props are for one spawn. A message that has a reply must be sent as a request.
//
// No actor runs user code or waits on I/O in Receive: a goroutine does, and sends the result
// back. An actor that fails reports to [Env.Owner] and falls silent. It never restarts, since it
// would do so with empty state.
package actors
