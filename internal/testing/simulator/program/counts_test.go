// An external test, so that the generic code of the package is not compiled twice.
package program_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/driver"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/simulator/program"
)

// The programs of one cycle have every operator, so a new one is tested here once it has joined the simulator.
func TestEveryOperatorReportsTheRecordsThatItTookIn(t *testing.T) {
	counted := map[string]int64{} // by kind
	for seed := range uint64(program.Cycle()) {
		p := streamtest.New(program.Interval, dstream.WithWorkers(2), dstream.WithLogger(slog.New(slog.DiscardHandler)))
		outside := &quietOutside{emitted: make(chan struct{})}
		built := program.Build(seed, p.Context(), outside)
		listener := p.Context().Listen(nil)
		vertices := (*driver.Job)(p.Context()).Builder().Freeze().Vertices
		taps := make([]tap, len(vertices))
		for i, v := range vertices {
			taps[i].attach(v)
		}
		require.NoError(t, p.Start())
		<-outside.emitted
		for range 6 {
			require.NoError(t, built.Push(t.Context(), someRows(p.Now())...))
			require.NoError(t, p.Advance(1))
		}
		require.NoError(t, p.Close())

		supplied := map[string]int64{"Push": 6 * rowsInABatch, "FromSource": rowsInABatch}
		for i, op := range listener.Status().Operators {
			counted[op.Kind] += op.Records
			if want, known := supplied[op.Kind]; known {
				assert.Equal(t, want, op.Records, op.Name)
			} else if !op.Source {
				assert.Equal(t, taps[i].total(), op.Records, "%s, a %s at %s, in seed %d:\n%s", op.Name, op.Kind, op.Site, seed, built.Text)
			}
		}
	}
	for _, kind := range []string{"WriteTo", "Union", "Transform", "Join", "MapWithState", "Push", "FromSource"} {
		assert.Positive(t, counted[kind], kind)
	}
}

// tap counts the records that cross the edges into one operator, apart from the engine's own counting.
// A partition that is read twice counts once.
type tap struct {
	mu         sync.Mutex
	partitions [][]int64 // for each edge in each batch
}

func (c *tap) attach(v *graph.Vertex) {
	for i, edge := range v.Inputs {
		v.Inputs[i].Through = func(op *engine.Op, d *engine.Data) *engine.Data {
			if edge.Through == nil {
				return c.count(d)
			}
			return edge.Through(op, c.count(d))
		}
	}
}

func (c *tap) count(d *engine.Data) *engine.Data {
	lengths := make([]int64, len(d.Homes()))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.partitions = append(c.partitions, lengths)
	return engine.Narrow(d, d.Type, func(t *engine.Task, p int, emit engine.Emit) error {
		var n int64
		return d.Scan(t, p, func(chunk raw.Slice) error {
			n += int64(chunk.Len)
			c.mu.Lock()
			lengths[p] = max(lengths[p], n)
			c.mu.Unlock()
			return emit(chunk)
		})
	})
}

func (c *tap) total() (n int64) {
	for _, length := range slices.Concat(c.partitions...) {
		n += length
	}
	return n
}

const rowsInABatch = 13

func someRows(now time.Time) (rows []program.Row) {
	for i := range rowsInABatch {
		row := program.NewRow(program.Keys[i%len(program.Keys)], uint64(now.Unix())*100+uint64(i))
		row.Value.T = now.UnixMilli() + int64(i)
		rows = append(rows, row)
	}
	return rows
}

// quietOutside has one block in its source, nothing for its receiver, and takes any output.
type quietOutside struct{ emitted chan struct{} }

func (o *quietOutside) Read(ctx context.Context, feed program.Feed) error {
	err := feed.Emit(ctx, dstream.Span[int]{Partition: "0", To: rowsInABatch}, someRows(time.Unix(0, 0)), 0)
	close(o.emitted)
	if err != nil {
		return err
	}
	return o.Receive(ctx, nil)
}

func (*quietOutside) Reread(context.Context, string, int, int) ([]program.Row, error) {
	return someRows(time.Unix(0, 0)), nil
}

func (*quietOutside) Receive(ctx context.Context, _ func(program.Row) error) error {
	<-ctx.Done()
	return ctx.Err()
}

func (*quietOutside) Place() lake.Place {
	return memstore.Place{Link: memstore.Slow(&memstore.Store{}, 0)}
}

func (*quietOutside) Sink(string) dstream.Sink[program.Row]    { return &forgetfulSink{} }
func (*quietOutside) Saw(string, time.Time, []program.Row)     {}
func (*quietOutside) SawSome(string, time.Time, []program.Row) {}

type forgetfulSink struct{ last dstream.Commit }

func (s *forgetfulSink) Recover(context.Context, dstream.Commit) (dstream.Commit, error) {
	return s.last, nil
}

func (s *forgetfulSink) Write(_ context.Context, c dstream.Commit, _ []program.Row) error {
	s.last = c
	return nil
}
