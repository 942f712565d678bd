package cluster

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

const keys = 300

// counter is a running count of keys that each come once in every batch.
type counter struct {
	updates atomic.Int64 // made on this node
	input   *dstream.DStream[dstream.Pair[string, int]]
	totals  *streamtest.Recording[dstream.Pair[int, int]]
}

func newCounter(p *streamtest.Pipeline) *counter {
	var batch []string
	for key := range keys {
		batch = append(batch, strconv.Itoa(key))
	}
	c := new(counter)
	c.input = dstream.CountByValue(streamtest.Batches(p, batch, batch, batch, batch, batch, batch))
	totals, _ := dstream.MapWithState(c.input, func(_ string, n int, state *dstream.State[int]) (int, bool) {
		c.updates.Add(1)
		total, _ := state.Get()
		state.Update(total + n)
		return total + n, true
	})
	c.totals = streamtest.Record(dstream.CountByValue(totals))
	return c
}

// expect checks that in the leader's latest batch all keys had reached total.
func (c *counter) expect(t *testing.T, total int) {
	t.Helper()
	batches := c.totals.Batches()
	require.Equal(t, []dstream.Pair[int, int]{dstream.KV(total, keys)}, batches[len(batches)-1])
}

func TestEveryNodeDoesAShareOfTheWork(t *testing.T) {
	var counters []*counter
	leader, first := start(newSite(t, time.Second), 3, func(p *streamtest.Pipeline) *counter {
		counters = append(counters, newCounter(p))
		return counters[len(counters)-1]
	})
	require.NoError(t, leader.Advance(2))
	first.expect(t, 2)
	var all int64
	for _, c := range counters {
		require.Greater(t, c.updates.Load(), int64(2*keys/5))
		all += c.updates.Load()
	}
	require.EqualValues(t, 2*keys, all)
}

func TestStateMovesAsNodesJoinLeaveAndDie(t *testing.T) {
	s := newSite(t, time.Second)
	leader, counts := start(s, 1, newCounter)
	require.NoError(t, leader.Advance(1))
	second, _ := start(s, 1, newCounter)
	third, _ := start(s, 1, newCounter)
	require.NoError(t, leader.Advance(1))
	counts.expect(t, 2)
	require.NoError(t, second.Close())
	require.NoError(t, leader.Advance(1))
	counts.expect(t, 3)
	require.NoError(t, third.Crash())
	require.NoError(t, leader.Advance(1))
	counts.expect(t, 4)
}

func TestCheckpointGoesFromOneProcessToAClusterAndBack(t *testing.T) {
	s := newSite(t, time.Second)
	alone := streamtest.New(time.Second, s.store)
	counts := newCounter(alone)
	require.NoError(t, alone.Run(1))

	var nodes []*streamtest.Pipeline
	leader, shared := start(s, 3, func(p *streamtest.Pipeline) *counter {
		nodes = append(nodes, p)
		require.NoError(t, p.Jump(time.Second))
		return newCounter(p)
	})
	require.NoError(t, leader.Advance(1))
	shared.expect(t, 2)
	for i := range nodes {
		require.NoError(t, nodes[len(nodes)-1-i].Crash())
	}

	require.NoError(t, alone.Jump(time.Second))
	require.NoError(t, alone.Run(1))
	counts.expect(t, 3)
}

func TestNodeWithAnotherGraphIsRefusedAndTheJobGoesOn(t *testing.T) {
	s := newSite(t, time.Second)
	leader, counts := start(s, 1, newCounter)
	other := s.node()
	streamtest.Record(streamtest.Batches[string](other).Count())
	require.ErrorContains(t, other.Start(), `its graph has operator 2 (a Count named "Count"`)
	require.NoError(t, leader.Advance(1))
	counts.expect(t, 1)
}

func TestNodeWithAnotherCheckpointIsRefusedAndTheJobGoesOn(t *testing.T) {
	s := newSite(t, time.Second)
	leader, counts := start(s, 1, newCounter)
	s.store = newSite(t, time.Second).store
	other := s.node()
	newCounter(other)
	require.ErrorContains(t, other.Start(), "give all nodes the same shared directory or store")
	require.NoError(t, leader.Advance(1))
	counts.expect(t, 1)
}

func TestPanicOnOneNodeEndsTheJobOnAll(t *testing.T) {
	s, built := newSite(t, time.Second), 0
	var last *streamtest.Pipeline
	leader, _ := start(s, 2, func(p *streamtest.Pipeline) *streamtest.Recording[int] {
		fails := built == 1
		last, built = p, built+1
		return streamtest.Record(dstream.Map(streamtest.Batches(p, make([]int, 100)).Repartition(4), func(n int) int {
			if fails {
				panic("a bad record")
			}
			return n
		}))
	})
	require.ErrorContains(t, leader.Advance(1), "a bad record")
	var panicked *dstream.PanicError
	require.ErrorAs(t, last.Wait(), &panicked)
}

func TestInputEndsOnlyWhenItHasOnEveryNode(t *testing.T) {
	var pushers []*dstream.Pusher[int]
	s, build := newSite(t, time.Second), func(p *streamtest.Pipeline) *streamtest.Recording[int] {
		numbers, in := dstream.NewPush[int](p.Context())
		pushers = append(pushers, in)
		return streamtest.Record(numbers)
	}
	leader, got := start(s, 2, build)
	require.NoError(t, pushers[0].Push(t.Context(), 1))
	pushers[0].Close()
	start(s, 1, build) // in this epoch the leader's share has ended from the start
	for i, in := range pushers[1:] {
		require.NoError(t, in.Push(t.Context(), i+2))
		in.Close()
	}
	require.NoError(t, leader.Wait())
	require.ElementsMatch(t, []int{1, 2, 3}, got.Records())
}

func TestPushWaitsWhileANodeLeaves(t *testing.T) {
	s, build := newSite(t, time.Second), func(p *streamtest.Pipeline) *dstream.Pusher[int] {
		numbers, in := dstream.NewPush[int](p.Context())
		streamtest.Record(numbers)
		return in
	}
	_, in := start(s, 1, build)
	second, _ := start(s, 1, build)
	left := make(chan error, 1)
	go func() { left <- second.Close() }()
	for len(left) == 0 {
		require.NoError(t, in.Push(t.Context(), 1))
	}
	require.NoError(t, <-left)
}

func TestNodeWhoseAddressIsTakenLeaves(t *testing.T) {
	s := newSite(t, time.Second)
	var listener *dstream.Listener
	first, _ := start(s, 1, func(p *streamtest.Pipeline) *counter {
		listener = p.Context().Listen(nil)
		return newCounter(p)
	})
	s.config.Address, s.config.Listen = listener.Status().Nodes[0], "127.0.0.1:0"
	second, counts := start(s, 1, newCounter)
	require.ErrorContains(t, first.Wait(), "another process has taken its Address")
	require.NoError(t, second.Advance(1))
	counts.expect(t, 1)
}
