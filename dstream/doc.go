// Package dstream processes streams in small batches, with Spark Streaming's model and answers.
//
// Begin with [NewContext]. Add a source such as [SocketText] or [NewPush], transform it, give it an
// output such as [DStream.Print], and call [Context.Run]. An operation that needs a new type or a
// constraint, or keeps data across batches, is a function, and the rest are methods. Building returns no
// errors: [Context.Start] checks the whole graph and reports every fault with your file and line.
//
// Build a graph on one goroutine, and all of it before Start. The functions that you give are called
// from several goroutines at once, and again for a batch that is replayed after a crash, so they must
// give the same answer each time. They must not change their records, except that a merging function
// may change its first argument. A panic in one ends the job with a [PanicError].
package dstream
