package eventtime_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// partitions is a source that the test emits for.
type partitions struct {
	lags map[string]int64
	feed chan *dstream.Feed[click, int]
}

func (s partitions) Read(ctx context.Context, feed *dstream.Feed[click, int]) error {
	feed.SetLags(s.lags)
	s.feed <- feed
	<-ctx.Done()
	return ctx.Err()
}

func (partitions) Reread(context.Context, dstream.Span[int]) ([]click, error) {
	return nil, dstream.Permanent(context.Canceled) // no test here replays
}

type counted = eventtime.Result[string, int]

func countTens(input *dstream.DStream[click], options ...eventtime.WatermarkOption) *streamtest.Recording[counted] {
	clicks, _ := eventtime.Assign(input, click.time, options...)
	return streamtest.Record(eventtime.Count(clicks, click.user, eventtime.Tumbling(10*time.Second)).Records())
}

func TestSilentPartitionHoldsTheWatermarkUntilItIsIdle(t *testing.T) {
	for lag, closed := range map[int64]int{0: 1, 5: 0} { // with unread data it is never idle
		p := streamtest.New(time.Second)
		source := partitions{map[string]int64{"busy": 0, "silent": lag}, make(chan *dstream.Feed[click, int], 1)}
		out := countTens(dstream.FromSource(p.Context(), source), eventtime.WithIdleTimeout(5*time.Second))
		require.NoError(t, p.Start())
		feed := <-source.feed
		require.NoError(t, feed.Emit(t.Context(), dstream.Span[int]{Partition: "busy", To: 2}, []click{{"ann", 1}, {"ann", 11}}, 0))
		require.NoError(t, p.Advance(5))
		require.Empty(t, out.Records())
		require.NoError(t, p.Run(20))
		require.Len(t, out.Records(), closed, "with a lag of %d", lag)
	}
}

func TestSilentStreamHoldsAJoinUntilItIsIdle(t *testing.T) {
	p := streamtest.New(time.Second)
	views, _ := eventtime.Assign(streamtest.Batches(p, []click{{"ann", 0}, {"bob", 100}}), click.time)
	buys, _ := eventtime.Assign(streamtest.Batches[click](p), click.time, eventtime.WithIdleTimeout(5*time.Second))
	out := streamtest.Record(eventtime.LeftOuterJoin(views, buys, click.user, click.user, 0, time.Minute).Records())
	require.NoError(t, p.Advance(5))
	require.Empty(t, out.Records())
	require.NoError(t, p.Run(1))
	require.Len(t, out.Records(), 1)
}

func TestSlowestPartitionSetsTheWatermark(t *testing.T) {
	p := streamtest.New(time.Second)
	source := partitions{map[string]int64{"fast": 0, "slow": 0}, make(chan *dstream.Feed[click, int], 1)}
	out := countTens(dstream.FromSource(p.Context(), source))
	require.NoError(t, p.Start())
	feed := <-source.feed
	emit := func(partition string, clicks ...click) {
		from := feed.Positions()[partition]
		require.NoError(t, feed.Emit(t.Context(), dstream.Span[int]{Partition: partition, From: from, To: from + 1}, clicks, 0))
		require.NoError(t, p.Advance(1))
	}
	emit("fast", click{"ann", 1}, click{"ann", 50})
	emit("slow", click{"ann", 2})
	emit("slow", click{"ann", 3}, click{"ann", 10})
	require.NoError(t, p.Crash())
	require.Equal(t, [][]counted{nil, nil, {{Key: "ann", Start: time.Unix(0, 0).UTC(), End: time.Unix(10, 0).UTC(), Value: 3, Closed: true}}}, out.Batches())
}

func TestRecordDatedNextYearClosesNoWindow(t *testing.T) {
	const nextYear = 365 * 24 * 3600
	p := streamtest.New(time.Second)
	out := countTens(streamtest.Batches(p, []click{{"ann", 1}, {"bob", nextYear}}, []click{{"ann", 2}}, []click{{"ann", 10}}))
	require.NoError(t, p.Run(3))
	require.Len(t, out.Records(), 1)
	require.Equal(t, 2, out.Records()[0].Value)
	require.Zero(t, p.Context().Stats().Late)
}

func TestInputIsAcceptedOrLateOrRejected(t *testing.T) {
	p := streamtest.New(time.Second)
	unset := time.Time{}.Unix()
	input := streamtest.Batches(p, []click{{"ok", 5}, {"ahead", 5000}, {"unset", unset}}, []click{{"late", 4}, {"ok", 5}})
	clicks, aside := eventtime.Assign(input, click.time, eventtime.WithMaxAhead(time.Hour))
	accepted, late, rejected := streamtest.Record(clicks.Records()), streamtest.Record(aside.Late()), streamtest.Record(aside.Rejected())
	require.NoError(t, p.Run(2))
	require.Equal(t, []click{{"ok", 5}, {"ok", 5}}, accepted.Records())
	require.Equal(t, []click{{"late", 4}}, late.Records())
	require.Equal(t, []click{{"ahead", 5000}, {"unset", unset}}, rejected.Records())
	require.Equal(t, dstream.Stats{Batches: 2, Records: 5, Late: 1, Rejected: 2}, p.Context().Stats())
}

func TestEndOfInputClosesWindowsAndEndsTheJob(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	input, in := dstream.NewPush[click](p.Context())
	out := countTens(input)
	require.NoError(t, p.Start())
	require.NoError(t, in.Push(t.Context(), click{"ann", 1}))
	in.Close()
	require.NoError(t, p.Wait())
	require.Len(t, out.Records(), 1)
}

func TestBadWindowsAreRefusedAtStart(t *testing.T) {
	for cause, windows := range map[string]eventtime.Windows{
		"the window size is 0s": eventtime.Tumbling(0),
		"the slide is 2s":       eventtime.Sliding(time.Second, 2*time.Second),
		"3600000 windows":       eventtime.Sliding(time.Hour, time.Millisecond),
		"take no Offset":        eventtime.Sessions(time.Second).Offset(time.Second),
	} {
		p := streamtest.New(time.Second)
		clicks, _ := eventtime.Assign(streamtest.Batches[click](p), click.time)
		streamtest.Record(eventtime.Count(clicks, click.user, windows).Records())
		err := p.Start()
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, "watermark_test.go:")
	}
}

func TestDowntimeIsNoSilence(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	busy, in := dstream.NewPush[click](p.Context())
	slow, _ := dstream.NewPush[click](p.Context())
	out := countTens(busy.Union(slow.Named("slow")))
	require.NoError(t, p.Run(1))
	require.NoError(t, errors.Join(p.Jump(time.Hour), p.Start(), in.Push(t.Context(), click{"ann", 1}, click{"ann", 11})))
	require.NoError(t, p.Advance(30))
	require.Empty(t, out.Records())
	require.NoError(t, p.Run(31))
	require.Len(t, out.Records(), 1)
}

func TestEndOfInputClosesWindowsAfterABatchWindow(t *testing.T) {
	p := streamtest.New(time.Second)
	out := countTens(dstream.Window(streamtest.Batches(p, []click{{"ann", 1}}), 3*time.Second, 3*time.Second))
	require.NoError(t, errors.Join(p.Advance(3), p.Close()))
	require.Len(t, out.Records(), 1)
}

func TestIdleAdvanceClosesTheLastWindowAndSkipsDowntime(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	out := countTens(streamtest.Batches(p, []click{{"ann", 3}}), eventtime.WithIdleTimeout(time.Second), eventtime.WithIdleAdvance())
	require.NoError(t, errors.Join(p.Run(3), p.Jump(time.Hour), p.Advance(3)))
	require.Empty(t, out.Records(), "seven batches have run, so it is second 9")
	require.NoError(t, p.Run(1))
	require.Len(t, out.Records(), 1)
}
