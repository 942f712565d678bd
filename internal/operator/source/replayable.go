package source

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// Replayable is a user's dstream.Source, with its methods as functions.
type Replayable struct {
	Kind      string
	Source    any // may be an io.Closer, and may validate itself
	Format    intake.Format
	Position  *raw.Type
	Read      func(ctx context.Context, feed *Feed) error
	Reread    func(ctx context.Context, partition string, from, to raw.Ref) (raw.Slice, error)
	Locate    Locate                 // nil unless the source has its own words for a record's place
	CheckMove func(graph.Move) error // nil unless it is a dstream.Mover
	// Commit is nil unless the source wants to know its progress. It gets a map from partition to position.
	Commit func(ctx context.Context, positions any) error
}

// From adds the stream of a replayable source.
func From(b *graph.Builder, r Replayable, s Settings) *graph.Vertex {
	spec := graph.Spec{
		Kind: r.Kind, Source: &graph.Source{Everywhere: true, Replayable: true, CheckMove: r.CheckMove},
		Tables: []state.Spec{state.NotesSpec(graph.PositionsTable, r.Position)},
	}
	spec.Validate(r.Source)
	coder, err := codec.Of(r.Position)
	if err != nil {
		spec.Faultf("its positions cannot be stored: %w", err)
	}
	return add(b, spec, r.Format, s, func(in *input) graph.Operator {
		f := &Feed{input: in, source: r, coder: coder, consumed: in.Tables[graph.PositionsTable].(*state.Shared)}
		in.read, in.opened, in.reread = f.readOn, f.open, f.readAgain
		in.locate = f.position
		return f
	})
}

// Feed is the operator of a replayable source, and what a dstream.Feed is.
type Feed struct {
	*input
	source   Replayable
	coder    *codec.Coder
	consumed *state.Shared // the positions after the latest batch
	calls    graph.Calls
	progress *progress       // nil unless this node reports it
	logged   *messages.Batch // the one that is running

	mu      sync.Mutex
	emitted reflect.Value // a map of the positions after the latest Emit
}

// consumedPositions returns a new map from partition to position.
func (f *Feed) consumedPositions() reflect.Value {
	positions := reflect.MakeMap(reflect.MapOf(reflect.TypeFor[string](), f.source.Position.Go))
	for i := range f.consumed.All() {
		f.set(positions, *raw.At[string](f.consumed.Key(i)), f.consumed.Value(i))
	}
	return positions
}

// set enters a position in a map, or deletes the partition if it is nil.
func (f *Feed) set(positions reflect.Value, partition string, position raw.Ref) {
	var value reflect.Value
	if !position.IsNil() {
		value = position.Value(f.source.Position.Go)
	}
	positions.SetMapIndex(reflect.ValueOf(partition), value)
}

// decode returns a logged position, which is nil if its partition is gone.
func (f *Feed) decode(logged []byte) (position raw.Ref, err error) {
	if len(logged) == 0 {
		return position, nil
	}
	position = f.source.Position.New()
	if err := f.coder.Decode(logged, position); err != nil {
		return position, fmt.Errorf("a logged position: %w", err)
	}
	return position, nil
}

func (f *Feed) open() error {
	f.calls, f.emitted = graph.NewCalls(f.Context, f.outside, f.source.Source), f.consumedPositions()
	if f.source.Commit != nil && f.Env.Self() == 0 {
		f.reportProgress()
	}
	for _, block := range f.outside.Plan.Pending(f.Op.Name) {
		position, err := f.decode(block.Span.To)
		if err != nil {
			return err
		}
		f.set(f.emitted, block.Span.Partition, position)
	}
	return nil
}

// Build moves the consumed positions on, and returns the batch's records.
func (f *Feed) Build(b *graph.Batch) (*engine.Data, error) {
	for _, block := range b.Logged.Blocks {
		if block.ID.Stream != f.Op.Name {
			continue
		}
		position, err := f.decode(block.Span.To)
		if err != nil {
			return nil, err
		}
		i, _ := f.consumed.Insert(raw.RefOf(&block.Span.Partition))
		if position.IsNil() {
			f.consumed.Delete(i)
		} else {
			f.source.Position.Move(f.consumed.Edit(i), position)
		}
	}
	f.logged = b.Logged
	return f.input.Build(b)
}

func (f *Feed) readOn(ctx context.Context) error {
	return f.calls.Do(ctx, func() error { return f.source.Read(ctx, f) })
}

func (f *Feed) readAgain(ctx context.Context, span messages.Span) (items raw.Slice, err error) {
	from, fromErr := f.decode(span.From)
	to, toErr := f.decode(span.To)
	if err := errors.Join(fromErr, toErr); err != nil {
		return items, err
	}
	err = f.outside.Retry(ctx, func(int) error {
		return f.calls.Do(ctx, func() (err error) {
			items, err = f.source.Reread(ctx, span.Partition, from, to)
			return err
		})
	})
	return items, err
}
