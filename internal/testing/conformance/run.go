package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/rdd"
)

// Run is a case on one job. On a cluster only the leader's sees the output.
type Run struct {
	c    Case
	past *dstream.Remembered[string] // for a case that ends in a slice

	mu      sync.Mutex
	batches map[int][]string
}

// Build adds the case's graph to job, which has the case's interval. Every operator that stores
// something gets a name, so the job may have a checkpoint. The error is that of a malformed case.
func (c Case) Build(job *dstream.Context) (*Run, error) {
	r := &Run{c: c, batches: map[int][]string{}}
	return r, fault.Catch(c.Name, func() error {
		b := &builder{job: job, c: c, inputs: map[string]stream{}}
		output := b.pipeline(Branch{"a", c.Pipeline}).texts()
		if c.NoOutput {
			return nil
		}
		if _, ok := c.slice(); ok {
			r.past = dstream.Remember(output, time.Duration(c.Batches)*c.Interval()+time.Hour) // a stop runs further batches
		}
		output.ForeachRDD(r.record)
		return nil
	})
}

// record keeps a batch. A replayed one replaces its first run.
func (r *Run) record(ctx context.Context, batch *rdd.RDD[string], t time.Time) error {
	records, err := batch.Collect(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.batches[int(t.UnixMilli()/r.c.BatchMS)] = records
	}
	return err
}

// Check compares the job's doings with [Case.Want]. started is the error of its Start; if that is nil,
// the job must have run the case's batches. Later batches are ignored.
func (r *Run) Check(started error) error {
	want, err := r.c.Want()
	if err != nil {
		return err
	}
	if started != nil && !want.Refused {
		return fmt.Errorf("the job should have started: %w", started)
	}
	got := Answer{Refused: started != nil}
	if !got.Refused {
		if got.Batches, err = r.outputs(); err != nil {
			return err
		}
	}
	return r.c.Compare(want, got)
}

func (r *Run) outputs() (map[int][]string, error) {
	r.mu.Lock()
	batches := maps.Clone(r.batches)
	r.mu.Unlock()
	if op, ok := r.c.slice(); ok {
		clear(batches)
		for _, batch := range r.past.Slice(time.UnixMilli(op.FromMS), time.UnixMilli(op.ToMS)) {
			records, err := batch.Value.Collect(context.Background())
			if err != nil {
				return nil, err
			}
			batches[int(batch.Key.UnixMilli()/r.c.BatchMS)] = records
		}
	}
	maps.DeleteFunc(batches, func(n int, _ []string) bool { return n > r.c.Batches })
	return batches, nil
}

// Want returns Spark's answer, or the model's if the case does something on which we differ on purpose.
func (c Case) Want() (Answer, error) {
	model, err := c.Model()
	switch {
	case err != nil:
		return Answer{}, err
	case c.Expected == nil, c.Expected.Refused && model.NeedsCheckpoint, !c.Expected.Refused && model.Quirk:
		return model.Answer, nil
	}
	return *c.Expected, nil
}

// Compare returns the differences between two answers to the case, or nil.
func (c Case) Compare(want, got Answer) (err error) {
	if want.Refused != got.Refused {
		return fmt.Errorf("refused: want %v, got %v", want.Refused, got.Refused)
	}
	wanted, had := slices.Sorted(maps.Keys(want.Batches)), slices.Sorted(maps.Keys(got.Batches))
	if !slices.Equal(wanted, had) {
		return fmt.Errorf("batches with an output: want %v, got %v", wanted, had)
	}
	for _, n := range wanted {
		w, g := want.Batches[n], got.Batches[n]
		if !c.Ordered {
			w, g = slices.Sorted(slices.Values(w)), slices.Sorted(slices.Values(g))
		}
		if !slices.Equal(w, g) {
			err = errors.Join(err, fmt.Errorf("batch %d: want %v, got %v", n, w, g))
		}
	}
	return err
}
