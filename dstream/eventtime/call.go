package eventtime

import (
	"context"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/operator/event"
	"github.com/millrace/millrace/internal/operator/service"
)

// Call is [dstream.Call] on event time. A result has its record's time, and the watermark waits for it.
func Call[T, U any](s *Stream[T], f func(ctx context.Context, record T) (U, error), policy dstream.ErrorPolicy, options ...dstream.CallOption,
) (*Stream[U], *dstream.DStream[dstream.Rejected[T]]) {
	letter := raw.TypeFor[dstream.Rejected[event.Timed[T]]]()
	good, bad := service.Call(s.vertex, event.Question(f), operator.Policy(policy), letter, service.CallSettings(options))
	return &Stream[U]{vertex: event.CarryCall(good)}, plain[dstream.Rejected[T]](event.Untimed(bad, raw.TypeFor[dstream.Rejected[T]]()))
}
