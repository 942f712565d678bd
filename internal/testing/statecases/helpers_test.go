package statecases

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var ctx = context.Background()

// metered is a checkpoint's storage that counts the bytes of state that pass.
type metered struct {
	*memstore.Store
	read, written, largest atomic.Int64
}

func newMetered() *metered { return &metered{Store: &memstore.Store{}} }

func (m *metered) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	data, err := m.Store.Get(ctx, name, offset, length)
	if strings.HasPrefix(name, "state-") {
		m.read.Add(int64(len(data)))
	}
	return data, err
}

func (m *metered) Put(ctx context.Context, name string, data ...[]byte) error {
	if strings.HasPrefix(name, "state-") {
		var size int64
		for _, piece := range data {
			size += int64(len(piece))
		}
		m.written.Add(size)
		m.largest.Store(max(m.largest.Load(), size))
	}
	return m.Store.Put(ctx, name, data...)
}

// held returns the bytes of the state files that the checkpoint needs.
func (m *metered) held(t *testing.T) (bytes int64) {
	recovered, err := journal.Recover(ctx, m.Store)
	require.NoError(t, err)
	for _, file := range recovered.Manifest.Files {
		bytes += file.Bytes
	}
	return bytes
}

func newPipeline(t *testing.T, store dstream.Storage, options ...dstream.Option) *streamtest.Pipeline {
	p := streamtest.New(time.Second, append([]dstream.Option{dstream.WithStorage(store), dstream.WithWorkers(2)}, options...)...)
	t.Cleanup(func() { _ = p.Crash() })
	return p
}

func batch[T any](t require.TestingT, p *streamtest.Pipeline, in *dstream.Pusher[T], records ...T) {
	require.NoError(t, p.Start())
	require.NoError(t, in.Push(ctx, records...))
	require.NoError(t, p.Advance(1))
}

// upTo returns n pairs with the keys from one on.
func upTo(from, n int) (pairs []dstream.Pair[int, int]) {
	for key := range n {
		pairs = append(pairs, dstream.KV(from+key, 1))
	}
	return pairs
}

// padded keeps a state of 100 bytes for each key, and puts out how often it has seen the key.
func padded(job *dstream.Context, options ...dstream.StateOption) (*dstream.DStream[int], *dstream.Pusher[dstream.Pair[int, int]]) {
	pairs, in := dstream.NewPush[dstream.Pair[int, int]](job)
	seen, _ := dstream.MapWithState(pairs, func(_, _ int, state *dstream.State[string]) (int, bool) {
		old, _ := state.Get()
		state.Update("+" + (old + strings.Repeat(" ", 100))[:99])
		return strings.Count(old, "+") + 1, !state.TimingOut()
	}, options...)
	return seen.Named("padded").Reduce(func(a, b int) int { return a + b }), in
}
