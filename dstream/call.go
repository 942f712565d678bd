package dstream

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/operator/service"
)

// CallOption is a setting of [Call] or [DStream.Deliver]. A bad value is reported by Start.
type CallOption func(*service.Settings)

// WithConcurrency sets how many records are worked on at a time, on each node. One that waits for its next
// try counts. The default is 16 for [Call], and 1 for [DStream.Deliver], which then keeps the rows' order.
func WithConcurrency(n int) CallOption { return func(s *service.Settings) { s.Concurrency = n } }

// WithCallTimeout cancels the context of each try after d, by the real clock. The default is 30 seconds.
func WithCallTimeout(d time.Duration) CallOption { return func(s *service.Settings) { s.Timeout = d } }

// WithTries sets how often a record is tried before it counts as failed. The waits between tries double from
// 100 ms to 5 s. The default is 5 for [Call], and [DStream.Deliver] has no limit.
func WithTries(n int) CallOption { return func(s *service.Settings) { s.Tries = n } }

// WithoutAnswerLog has a replay of a [Call] ask again. It saves a write to the checkpoint in each batch, and
// results need not be storable. Use it only if the service always answers alike: otherwise a sink that has
// the first answers and state that has the second no longer agree.
func WithoutAnswerLog() CallOption { return func(s *service.Settings) { s.Unlogged = true } }

// Call is [TryMap] for a function that asks a service. It calls f for several records at a time, and the
// results keep the records' order. An error is tried again, unless it is [Permanent] or a panic. policy says
// what becomes of a record that has failed for good. f must return soon after ctx ends.
//
// With a checkpoint, a batch's answers and failures are logged before anything sees them, and a replay uses
// those. A crash before that has them asked for again.
func Call[T, U any](s *DStream[T], f func(ctx context.Context, record T) (U, error), policy ErrorPolicy, options ...CallOption,
) (*DStream[U], *DStream[Rejected[T]]) {
	good, bad := service.Call(vertex(s), service.NewFunction(f), operator.Policy(policy), raw.TypeFor[Rejected[T]](), service.CallSettings(options))
	return wrap[U](good), wrap[Rejected[T]](bad)
}

// Deliver is an output that calls f for each row at least once, across crashes too if the job has a checkpoint.
// It suits a destination that cannot store a [Commit], such as a webhook. On a cluster f runs on the leader.
//
// key is the same each time that a row is given to f, and no other row of any job or output has it. A receiver
// that ignores the keys it has seen therefore takes each row once. It has letters, digits and hyphens only.
//
// An error is tried again, while the batch waits and input is held back. One that is [Permanent] ends the job,
// and the row comes again at the restart; to give a row up, return nil or see [Output.OnError].
// f must return soon after ctx ends.
func (s *DStream[T]) Deliver(f func(ctx context.Context, key string, row T) error, options ...CallOption) *Output {
	return &Output{service.Deliver(vertex(s), senderOf(f), f, service.DeliverSettings(options))}
}

//go:noinline
func senderOf[T any](f func(context.Context, string, T) error) func(context.Context, string, raw.Ref) error {
	return func(ctx context.Context, key string, row raw.Ref) error { return f(ctx, key, *raw.At[T](row)) }
}
