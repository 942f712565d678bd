package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestLaterGenerationTakesOverFromAllNodesAtOnce(t *testing.T) {
	s := newSite(t, time.Second)
	var nodes []*streamtest.Pipeline
	var counters []*counter
	leader, counts := start(s, 3, func(p *streamtest.Pipeline) *counter {
		nodes, counters = append(nodes, p), append(counters, newCounter(p))
		return counters[len(counters)-1]
	})
	require.NoError(t, leader.Advance(1))

	s.config.Generation = 1
	unfit := s.node()
	streamtest.Record(streamtest.Batches[string](unfit).Count())
	require.ErrorIs(t, unfit.Start(), dstream.ErrIncompatible)
	require.NoError(t, leader.Advance(1))
	counts.expect(t, 2)

	successor := s.node()
	next := newCounter(successor)
	streamtest.Record(next.input.Count()) // so that its graph differs
	require.NoError(t, successor.Start())
	var updates int64
	for i, p := range nodes {
		require.NoError(t, p.Wait())
		updates += counters[i].updates.Load()
	}
	require.EqualValues(t, 3*keys, updates, "the old nodes have run their last batch together")
	require.Zero(t, next.updates.Load(), "and left nothing to replay")
	require.NoError(t, successor.Advance(1))
	next.expect(t, 4)

	s.config.Generation = 0
	late := s.node()
	newCounter(late)
	require.ErrorContains(t, late.Start(), "has taken over with 1")
	require.NoError(t, successor.Advance(1))
	next.expect(t, 5)
}
