package mqtt_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

// A source that has no lag goes idle, so the watermark would pass the messages that queue in an outage.
func TestTheSourceLagsUnlessTheBrokerIsHeard(t *testing.T) {
	t.Parallel()
	watch := func(s *script) (awaitLag func(int64)) {
		r := read(t, s.serve(t))
		listener := r.Context().Listen(nil)
		return func(want int64) {
			require.NoError(t, r.Advance(3)) // any source lags until it has first reported
			require.NoError(t, r.until(func() bool {
				return slices.ContainsFunc(listener.Status().Operators, func(op dstream.OperatorStatus) bool { return op.Source && op.Lag == want })
			}))
		}
	}
	watch(&script{mute: true})(1)

	s := &script{grant: 1}
	awaitLag := watch(s)
	awaitLag(0)
	s.frozen.Store(true)
	awaitLag(1)
	s.frozen.Store(false)
	awaitLag(0)
	require.EqualValues(t, 1, s.connections.Load())
}
