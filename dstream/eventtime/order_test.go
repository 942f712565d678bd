package eventtime_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// cuts returns the records as one batch, and at one record a batch.
func cuts[T any](records ...T) map[string][][]T {
	return map[string][][]T{"as one batch": {records}, "at one record a batch": slices.Collect(slices.Chunk(records, 1))}
}

// finish runs so many batches, and then the last one, in which the input ends.
func finish(t require.TestingT, p *streamtest.Pipeline, batches int) {
	require.NoError(t, errors.Join(p.Advance(batches), p.Close()))
}

func silences(t *testing.T, batches [][]click) []string {
	p := streamtest.New(time.Second)
	pings, _ := eventtime.Assign(streamtest.Batches(p, batches...), click.time, eventtime.WithLateness(30*time.Second))
	out := streamtest.Record(eventtime.Process(pings, click.user,
		func(k *visits, _ click) { k.SetEventTimer("silence", k.Time().Add(90*time.Second)) },
		func(k *visits, _ eventtime.Timer) { k.Emit(fmt.Sprint(k.Key(), " at ", k.Time().Unix())) },
		eventtime.WithTimeOrder()).Records())
	finish(t, p, len(batches))
	return out.Records()
}

func TestSilenceWithinABatchIsNoticed(t *testing.T) {
	for cut, batches := range cuts(click{"ann", 0}, click{"bob", 300}, click{"ann", 600}, click{"bob", 700}) {
		require.ElementsMatch(t, []string{"ann at 90", "bob at 390", "ann at 690", "bob at 790"}, silences(t, batches), cut)
	}
}

func TestPingOutOfOrderGivesNoFalseAlert(t *testing.T) {
	for cut, batches := range cuts(click{"ann", 20}, click{"ann", 0}, click{"bob", 125}, click{"ann", 100}) {
		require.ElementsMatch(t, []string{"ann at 190", "bob at 215"}, silences(t, batches), cut)
	}
}

func TestStateExpiresWithinABatch(t *testing.T) {
	for cut, batches := range cuts(click{"ann", 0}, click{"ann", 59}, click{"bob", 200}, click{"ann", 600}) {
		p := streamtest.New(time.Second)
		clicks, _ := eventtime.Assign(streamtest.Batches(p, batches...), click.time)
		out := streamtest.Record(eventtime.Process(clicks, click.user, func(k *visits, c click) {
			visit(k, c)
			n, _ := k.Get()
			k.Emit(fmt.Sprint(c.User, n))
		}, nil, eventtime.WithTimeOrder(), eventtime.WithExpiry(time.Minute)).Records())
		finish(t, p, len(batches))
		require.ElementsMatch(t, []string{"ann1", "ann2", "bob1", "ann1"}, out.Records(), cut)
	}
}
