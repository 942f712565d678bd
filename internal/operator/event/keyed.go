package event

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// partition is the share of an operator's keys that one worker has. A batch has two steps, since the
// watermark is known only once all its records have been read.
type partition interface {
	// take takes in a chunk of one of the operator's inputs.
	take(now *graph.Moment, input int, chunk raw.Slice, out *engine.Emitter)
	// settle does what the watermark has made due.
	settle(now *graph.Moment, m marks, out *engine.Emitter)
}

// keyed is an operator with state by key.
type keyed struct {
	*flow
	key     *table.Key
	results *raw.Type   // as its partitions put them out
	parts   []partition // nil where another node is at home
	// stores says that settling must be done when the results are prepared, as it fills more than one port.
	stores bool
	// holds says that settling calls the user's functions, and may set their records aside.
	holds bool
	// passed, if the operator has that table, holds the highest watermark short of Forever that it has seen.
	passed state.Notes[int64]
	// tolerance has, for each input of an operator that judges lateness, how far behind the watermark a
	// record may be, or takesAll.
	tolerance []int64
	warned    graph.Time // when late records were last logged

	// These belong to the latest batch.
	now  graph.Moment
	last marks
	late []*lateRecords // by input
}

const (
	passedTable, passedKey = "closed", "up to"
	takesAll               = -1
)

// passedSpec declares the table in which an operator keeps its own watermark.
func passedSpec() state.Spec {
	spec := state.NotesSpec(passedTable, raw.TypeFor[int64]())
	spec.Timebound = true
	return spec
}

// newKeyed makes an operator, and with open each of its partitions from the loaded state.
func newKeyed(ctx context.Context, c *graph.Context, key *table.Key, open func(p int) partition) (*keyed, error) {
	k := &keyed{flow: newFlow(c), key: key, results: c.Type, parts: make([]partition, c.Env.Parts())}
	k.passed.Table, _ = c.Tables[passedTable].(*state.Shared)
	k.upstream(func(f *flow) { f.pulled = true })
	return k, c.EachPart(ctx, func(p int) { k.parts[p] = open(p) })
}

// passedMark returns the operator's own watermark, or Never.
func (k *keyed) passedMark() int64 {
	if k.passed.Table != nil {
		if at, ok := k.passed.Get(passedKey); ok {
			return at
		}
	}
	return watermark.Never
}

// before returns the watermark by which the running batch's records are judged.
func (k *keyed) before() int64 { return max(k.startMark(), k.passedMark()) }

// Build returns the results of a batch, whose inputs are pairs of a key and a Timed.
func (k *keyed) Build(b *graph.Batch) (*engine.Data, error) {
	for input, in := range b.Inputs {
		timed := in.Type.Field("Value")
		b.Inputs[input] = k.closedOnly(input, in, timed.Offset)
		if k.tolerance == nil {
			continue
		}
		late, valueAt := k.expectLate(input, in, nil), timed.Offset+timed.Field("Value").Offset
		if before := k.before(); k.tolerance[input] != takesAll && before != watermark.Never {
			b.Inputs[input] = sift(b.Inputs[input], timed.Offset, before-k.tolerance[input], func(t *engine.Task, p int, _ int64, pair raw.Ref) bool {
				late.add(t, p, raw.Ref{}, pair.Add(valueAt))
				return true
			})
		}
	}
	return k.run(b), nil
}

// run returns the results of a batch. Those of settling go straight on to the next operator if that
// reads them exactly once. If they have several readers, the worker caches them.
func (k *keyed) run(b *graph.Batch) *engine.Data {
	k.now = b.Moment
	now, before, streamed := &k.now, k.before(), k.pulled && !k.stores
	k.last = marks{before: before}
	results := engine.Keyed{
		Op: k.Op, Key: k.key, Type: k.results, Inputs: b.Inputs, Streamed: streamed, Holding: k.holds,
		Take: func(p, input int, chunk raw.Slice, out *engine.Emitter) { k.parts[p].take(now, input, chunk, out) },
		Between: func(ctx context.Context) error {
			m, err := k.marks(ctx)
			k.last = marks{before: before, after: max(m.after, k.passedMark()), latest: m.latest}
			return err
		},
		Settle: func(p int, out *engine.Emitter) { k.parts[p].settle(now, k.last, out) },
	}.Results()
	if !streamed {
		b.Always(results.Prepare)
	}
	for _, late := range k.late {
		b.Asides = append(b.Asides, late.data(results))
	}
	return results
}

// Complete implements [graph.Completer].
func (k *keyed) Complete() {
	k.countLate()
	if k.last.after != watermark.Forever {
		k.pass(k.last.after)
	}
}

// pass raises the operator's own watermark, if it keeps one.
func (k *keyed) pass(mark int64) {
	if k.passed.Table != nil && mark > k.passedMark() {
		k.passed.Set(passedKey, mark)
	}
}

// keyedRecord describes a pair of a key and a Timed.
type keyedRecord struct {
	*raw.Type
	timed, value raw.Field // within the pair
}

func (k keyedRecord) at(pair raw.Ref) int64 { return *raw.At[int64](k.timed.In(pair)) }

// setAside sets aside a record that has waited, or with a nil record a timer, which leaves the letter's record zero.
func (k keyedRecord) setAside(out *engine.Emitter, input int, key, record raw.Ref, timer, reason string) {
	pair, keyType := k.New(), k.Field("Key").Type
	keyType.Move(pair, key)
	where := "key " + engine.Quote(keyType.Any(key))
	if record.IsNil() {
		where = fmt.Sprintf("timer %q of %s", timer, where)
	} else {
		k.value.Move(k.value.In(pair), record)
	}
	out.SetAside(input, pair, where, reason)
}

// edge returns the edge that brings the records of in, in order and paired with their keys, to those keys' partitions.
func (k Keyer) edge(in *graph.Vertex) (graph.Edge, keyedRecord) {
	pair := keyedRecord{Type: raw.PairOf(k.key.Type, in.Type), value: in.Type.Field("Value")}
	pair.timed = pair.Field("Value")
	pair.value.Offset += pair.timed.Offset
	loop := engine.Loop{Type: pair.Type, Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		dst.Len = chunk.Len
		k.find(pair.Column(dst, 0), chunk)
		records, timed := in.Type.Column(chunk, 0), pair.Column(dst, pair.timed.Offset)
		for i := range chunk.Len {
			in.Type.Move(timed.At(i), records.At(i))
		}
		return dst, chunk.Len
	}}
	return graph.Edge{From: in, Through: loop.Apply, Type: pair.Type, Mode: graph.ByKeyInOrder, Key: k.key}, pair
}

// add returns the place of one more result's value, which lies at valueAt in a Timed.
func add(out *engine.Emitter, at int64, valueAt uintptr) raw.Ref {
	result := out.AddAt(at)
	*raw.At[int64](result) = at
	return result.Add(valueAt)
}
