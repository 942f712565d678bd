package dstream_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// handSource hands its feed to the test. The records of a span are its positions.
type handSource struct {
	feeds chan *dstream.Feed[int, int]

	mu        sync.Mutex
	flaky     bool // the next Reread fails
	reread    []dstream.Span[int]
	committed map[string]int
	closed    int
}

func (s *handSource) Read(ctx context.Context, feed *dstream.Feed[int, int]) error {
	select {
	case s.feeds <- feed:
	case <-ctx.Done():
	}
	<-ctx.Done()
	return ctx.Err()
}

func (s *handSource) Reread(_ context.Context, span dstream.Span[int]) (records []int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flaky {
		s.flaky = false
		return nil, errors.New("not just now")
	}
	s.reread = append(s.reread, span)
	for n := span.From; n < span.To; n++ {
		records = append(records, n)
	}
	return records, nil
}

func (s *handSource) Commit(_ context.Context, positions map[string]int) error {
	s.committed = positions
	return nil
}

func (s *handSource) Close() error {
	s.closed++
	return nil
}

func TestASourceIsReplayedResumedToldOfProgressAndClosed(t *testing.T) {
	source := &handSource{feeds: make(chan *dstream.Feed[int, int]), flaky: true}
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()), dstream.WithWorkers(1))
	got := streamtest.Record(dstream.FromSource(p.Context(), source))
	var feed *dstream.Feed[int, int]
	start := func(want map[string]int) {
		require.NoError(t, p.Start())
		feed = <-source.feeds
		require.Equal(t, want, feed.Positions())
	}
	emit := func(partition string, n int) error {
		return feed.Emit(t.Context(), dstream.Span[int]{Partition: partition, From: n, To: n + 1}, []int{n}, 0)
	}

	start(map[string]int{})
	require.NoError(t, errors.Join(emit("a", 0), emit("a", 1), emit("b", 10), p.CrashInBatch()))
	require.Empty(t, source.committed, "the batch may run again")

	start(map[string]int{"a": 2, "b": 11})
	require.Equal(t, []dstream.Span[int]{{Partition: "a", From: 0, To: 2}, {Partition: "b", From: 10, To: 11}}, source.reread)
	require.NoError(t, errors.Join(feed.Forget(t.Context(), "b"), emit("a", 2), p.Close()))
	require.Equal(t, map[string]int{"a": 3}, source.committed)
	require.Equal(t, 2, source.closed)
	require.ErrorIs(t, emit("a", 3), dstream.ErrNotRunning)

	start(map[string]int{"a": 3})
	require.NoError(t, p.Close())
	require.Equal(t, []int{0, 1, 10, 2}, got.Records())
}

func TestAReplayReadsASpanOnceForAllWorkersAndOutputs(t *testing.T) {
	source := &handSource{feeds: make(chan *dstream.Feed[int, int])}
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()), dstream.WithWorkers(16))
	numbers := dstream.FromSource(p.Context(), source)
	outputs := []*streamtest.Recording[int]{streamtest.Record(numbers), streamtest.Record(numbers), streamtest.Record(numbers)}
	span := dstream.Span[int]{Partition: "a", From: 0, To: 100}
	records := make([]int, span.To)
	for n := range records {
		records[n] = n
	}
	require.NoError(t, p.Start())
	require.NoError(t, (<-source.feeds).Emit(t.Context(), span, records, 0))
	require.NoError(t, p.CrashInBatch())
	require.NoError(t, p.Start())
	require.NoError(t, p.Close())
	require.Equal(t, []dstream.Span[int]{span}, source.reread)
	for _, output := range outputs {
		require.Equal(t, records, output.Records())
	}
}

type hiddenPosition struct{ offset int } //nolint:unused // only its type is looked at

type hiddenSource struct {
	dstream.Source[int, hiddenPosition]
}

func TestASourceWhosePositionsCannotBeStoredIsRefused(t *testing.T) {
	p := streamtest.New(time.Second)
	streamtest.Record(dstream.FromSource(p.Context(), hiddenSource{}))
	err := p.Start()
	require.ErrorContains(t, err, "positions cannot be stored")
	require.ErrorContains(t, err, "offset")
}
