package table_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
	"github.com/millrace/millrace/internal/testing/memstore"
)

// topic is a source that the test feeds by hand. It is behind until it is told otherwise.
type topic[T any] struct {
	t     *testing.T
	feeds chan *dstream.Feed[T, int]
	feed  *dstream.Feed[T, int]

	mu      sync.Mutex
	records []T
}

func newTopic[T any](t *testing.T) *topic[T] {
	return &topic[T]{t: t, feeds: make(chan *dstream.Feed[T, int])}
}

func (s *topic[T]) Read(ctx context.Context, feed *dstream.Feed[T, int]) error {
	select {
	case s.feeds <- feed:
	case <-ctx.Done():
	}
	<-ctx.Done()
	return ctx.Err()
}

func (s *topic[T]) Reread(_ context.Context, span dstream.Span[int]) ([]T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records[span.From:span.To], nil
}

func (s *topic[T]) stream(p *streamtest.Pipeline, name string) *dstream.DStream[T] {
	return dstream.FromSource(p.Context(), s).Named(name)
}

// connect must follow each start of the job.
func (s *topic[T]) connect(partition string) {
	s.feed = <-s.feeds
	s.feed.SetLags(map[string]int64{partition: 1})
}

func (s *topic[T]) emit(partition string, lag int64, records ...T) {
	s.mu.Lock()
	span := dstream.Span[int]{Partition: partition, From: len(s.records), To: len(s.records) + len(records)}
	s.records = append(s.records, records...)
	s.mu.Unlock()
	require.NoError(s.t, s.feed.Emit(s.t.Context(), span, records, lag))
}

type customer struct {
	ID, Tier string
	At       int64
}

type click struct {
	Customer string
	At       int64
}

func (c customer) id() string   { return c.ID }
func (c click) by() string      { return c.Customer }
func (c click) when() time.Time { return time.Unix(c.At, 0) }

func TestAnUpdateFarBehindTheClicksStillTakesEffect(t *testing.T) {
	p := streamtest.New(time.Second)
	updates := streamtest.Batches(p, []customer{{"ann", "free", 0}}, []customer{{"ann", "gold", 85}})
	clicks := streamtest.Batches(p, []click{{"ann", 100}}, nil, slices.Repeat([]click{{"ann", 101}}, 900))

	joined := table.JoinStream(clicks, table.Latest(updates, customer.id), click.by)
	tiers := dstream.Map(joined, func(j dstream.Joined[click, customer]) string { return j.Right.Tier })

	got := streamtest.Record(dstream.CountByValue(tiers))
	require.NoError(t, p.Run(3))
	assert.Equal(t, []dstream.Pair[string, int]{dstream.KV("free", 1), dstream.KV("gold", 900)}, got.Records())
}

func TestNoAlertIsLostWhileTheRulesAreRead(t *testing.T) {
	limits := newTopic[int](t)
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
	var got *streamtest.Recording[dstream.Joined[int, int]]
	deploy := func(workers int) {
		p = p.Redeploy(dstream.WithWorkers(workers))
		payments := streamtest.Batches(p, []int{900, 5, 700}, []int{800, 60}, []int{600}, []int{1000, 2})

		limit := table.Broadcast(limits.stream(p, "limits"), func(_, next int) int { return next })
		alerts := table.Attach(payments, limit).Filter(func(j dstream.Joined[int, int]) bool { return j.Left > j.Right })

		got = streamtest.Record(alerts)
		require.NoError(t, p.Start())
		limits.connect("0")
	}
	deploy(3)
	require.NoError(t, p.Advance(1))
	limits.emit("0", 1, 10_000)
	require.NoError(t, p.CrashInBatch())
	assert.Empty(t, got.Records())

	deploy(2)
	limits.emit("0", 0, 50, 500)
	require.NoError(t, p.Advance(1))
	limits.emit("0", 7) // it waits only once
	require.NoError(t, p.Run(1))
	assert.Equal(t, "[[] [(900,500) (700,500) (800,500) (600,500)] [(1000,500)]]", fmt.Sprint(got.Batches()))
}

func TestAJoinWaitsUntilEachPartitionOfTheTableHasCaughtUpOnce(t *testing.T) {
	updates := newTopic[customer](t)
	p := streamtest.New(time.Second, dstream.WithWorkers(2))
	clicks := streamtest.Batches(p, []click{{"bob", 1}, {"ann", 2}}, []click{{"ann", 3}})
	got := streamtest.Record(table.JoinStream(clicks, table.Latest(updates.stream(p, "customers"), customer.id), click.by))
	require.NoError(t, p.Start())
	updates.connect("a")
	updates.emit("a", 0, customer{ID: "ann"})
	updates.emit("b", 1)
	require.NoError(t, p.Advance(1))
	updates.emit("a", 5)
	updates.emit("b", 0, customer{ID: "bob"})
	require.NoError(t, p.Run(1))
	assert.Equal(t, "[[] [({bob 1},{bob  0}) ({ann 2},{ann  0}) ({ann 3},{ann  0})]]", fmt.Sprint(got.Batches()))
}

func TestAWatermarkAfterAJoinFollowsTheStreamsPartitionsAlone(t *testing.T) {
	updates, clicks := newTopic[customer](t), newTopic[click](t)
	p := streamtest.New(time.Second, dstream.WithWorkers(2))
	joined := table.JoinStream(clicks.stream(p, "clicks"), table.Latest(updates.stream(p, "customers"), customer.id), click.by)
	timed, aside := eventtime.Assign(joined, func(j dstream.Joined[click, customer]) time.Time { return j.Left.when() })
	windows := eventtime.Count(timed, func(j dstream.Joined[click, customer]) string { return j.Right.Tier }, eventtime.Tumbling(10*time.Second))
	counts, late := streamtest.Record(windows.Records()), streamtest.Record(aside.Late())
	require.NoError(t, p.Start())
	updates.connect("0")
	clicks.connect("fast")
	clicks.emit("fast", 0, click{"ann", 1}, click{"ann", 50})
	clicks.emit("slow", 0, click{"ann", 1}, click{"ann", 2})
	require.NoError(t, p.Advance(1))
	updates.emit("0", 0, customer{ID: "ann", Tier: "gold"})
	require.NoError(t, p.Advance(1))
	updates.emit("0", 9)
	clicks.emit("slow", 0, click{"ann", 3}, click{"ann", 11})
	require.NoError(t, p.Run(1))
	assert.Empty(t, late.Records())
	require.Len(t, counts.Records(), 1)
	assert.Equal(t, 4, counts.Records()[0].Value)
}

func TestAStreamIsPausedOnceMuchOfItWaitsForATable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		updates := newTopic[customer](t)
		p := streamtest.New(time.Second, dstream.WithWorkers(2))
		clicks, input := dstream.NewPush[click](p.Context())
		joined := table.LeftJoinStream(clicks, table.Latest(updates.stream(p, "customers"), customer.id), click.by)
		got := streamtest.Record(joined.Count())
		require.NoError(t, p.Start())
		updates.connect("0")
		require.NoError(t, input.Push(t.Context(), slices.Repeat([]click{{Customer: strings.Repeat("x", 1<<20)}}, 17)...))
		require.NoError(t, p.Advance(2))
		pushed := make(chan error, 1)
		go func() { pushed <- input.Push(t.Context(), click{}) }()
		synctest.Wait()
		assert.Empty(t, pushed, "it must wait")

		updates.emit("0", 0)
		require.NoError(t, p.Advance(1))
		require.NoError(t, <-pushed)
		require.NoError(t, p.Run(1))
		assert.Equal(t, []int{0, 0, 17, 1}, got.Records())
	})
}
