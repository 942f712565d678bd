package crashtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/millrace/millrace/dstream"
)

// rows is output by the second of its batch, each batch's sorted.
type rows map[int64][]string

func (r rows) add(second int64, texts ...string) {
	if len(texts) > 0 {
		r[second] = slices.Sorted(slices.Values(slices.Concat(r[second], texts)))
	}
}

func (r rows) all() (all []string) {
	for _, second := range slices.Sorted(maps.Keys(r)) {
		all = append(all, r[second]...)
	}
	return all
}

func text[T any](s *dstream.DStream[T]) *dstream.DStream[string] {
	return dstream.Map(s, func(record T) string { return fmt.Sprint(record) })
}

// table is a transactional sink that outlives the job. It keeps a batch twice if it gets it twice.
type table struct {
	// before and after, if set, may fail a Write on either side of its commit.
	before, after func() error

	rows   rows
	last   dstream.Commit
	writes int
}

func newTable() *table { return &table{rows: rows{}} }

func (s *table) Recover(context.Context, dstream.Commit) (dstream.Commit, error) { return s.last, nil }

func (s *table) Write(_ context.Context, c dstream.Commit, texts []string) error {
	s.writes++
	if !c.Previous.Equal(s.last.Time) {
		return dstream.Permanent(fmt.Errorf("the last commit is %v, not %v", s.last.Time, c.Previous))
	}
	if s.before != nil {
		if err := s.before(); err != nil {
			return err
		}
	}
	s.rows.add(c.Time.Unix(), texts...)
	if s.last = c; s.after != nil {
		return s.after()
	}
	return nil
}

// topic is replayable input that outlives the job. A position is an index into a partition.
type topic struct {
	mu         sync.Mutex
	partitions map[string][]string
}

func newTopic() *topic { return &topic{partitions: map[string][]string{}} }

func (t *topic) append(partition string, records ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.partitions[partition] = append(t.partitions[partition], records...)
}

// consumer is one process's source for a topic. It reads only when polled, so a test knows when.
type consumer struct {
	*topic
	job   *dstream.Context
	ready context.Context
	began context.CancelFunc
	feed  *dstream.Feed[string, int]
}

func (t *topic) consume(job *dstream.Context) (*dstream.DStream[string], *consumer) {
	c := &consumer{topic: t, job: job}
	c.ready, c.began = context.WithCancel(ctx)
	return dstream.FromSource(job, c), c
}

func (c *consumer) Read(ctx context.Context, feed *dstream.Feed[string, int]) error {
	c.feed = feed
	feed.SetLags(map[string]int64{}) // or timeouts would wait for it after a restart
	c.began()
	<-ctx.Done()
	return ctx.Err()
}

func (c *consumer) Reread(_ context.Context, span dstream.Span[int]) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.partitions[span.Partition][span.From:span.To]), nil
}

// connect returns once the job has begun to read.
func (c *consumer) connect() error {
	if err := c.job.Wait(c.ready); c.ready.Err() == nil {
		return fmt.Errorf("the job ended before it read: %w", err)
	}
	return nil
}

// poll emits all that follows the job's positions.
func (c *consumer) poll() error {
	if err := c.connect(); err != nil {
		return err
	}
	c.mu.Lock()
	partitions := maps.Clone(c.partitions)
	c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(partitions)) {
		span := dstream.Span[int]{Partition: name, From: c.feed.Positions()[name], To: len(partitions[name])}
		if span.From == span.To {
			continue
		}
		if err := c.feed.Emit(ctx, span, partitions[name][span.From:], 0); err != nil {
			return err
		}
	}
	return nil
}
