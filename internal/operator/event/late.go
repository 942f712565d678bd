package event

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
)

// Late adds the stream of the records of in that were too late for the operator of, which reads in.
func Late(in, of *graph.Vertex) *graph.Vertex {
	input := slices.IndexFunc(of.Inputs, func(edge graph.Edge) bool { return edge.From == in })
	spec := graph.Spec{Kind: "Late", Type: in.Type.Field("Value").Type, Inputs: []graph.Edge{{From: of, Port: 1 + input}}}
	spec.Tolerance = graph.Tolerant
	own, _ := of.Note.(note)
	switch {
	case !own.judges:
		spec.Faultf("%v sets no record aside; give the results of a window, a join or a deduplication, before any Map or Filter", of.Op)
	case input < 0:
		spec.Faultf("%v does not read %v; give the very stream that was passed to it", of.Op, in.Op)
	case !traitsOf(in).behind:
		spec.Faultf("no late record reaches %v, as Assign sets them aside; give that WithLateRecords, or read its second result", of.Op)
	}
	return operator.Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return b.Inputs[0], nil
	})
}

// sift returns d without the records for which drop is true. It asks only about those whose time, at
// timeAt in each, is below a limit.
func sift(d *engine.Data, timeAt uintptr, below int64, drop func(t *engine.Task, p int, at int64, record raw.Ref) bool) *engine.Data {
	return engine.Narrow(d, d.Type, func(t *engine.Task, p int, emit engine.Emit) error {
		return d.Scan(t, p, func(chunk raw.Slice) error {
			times, from := d.Type.Column(chunk, timeAt), 0
			for i := range chunk.Len {
				at := *raw.At[int64](times.At(i))
				if at >= below || !drop(t, p, at, d.Type.At(chunk, i)) {
					continue
				}
				if err := engine.EmitAll(t, d.Type, d.Type.Cut(chunk, from, i), emit); err != nil {
					return err
				}
				from = i + 1
			}
			if from == chunk.Len {
				return nil
			}
			return emit(d.Type.Cut(chunk, from, chunk.Len))
		})
	})
}

// lateRecords is the records of one input that were too late for an operator in one batch.
type lateRecords struct {
	value  *raw.Type
	counts []int64       // by partition
	kept   *engine.Aside // nil if nobody reads them
}

// expectLate returns the place for the late records of an input, which are found in the partitions of in. With
// a key they are found as the operator settles, and otherwise as in is scanned.
func (k *keyed) expectLate(input int, in *engine.Data, key *table.Key) *lateRecords {
	l := &lateRecords{value: k.Inputs[input].From.Type.Field("Value").Type, counts: make([]int64, len(in.Homes()))}
	if k.IsRead(1 + input) {
		l.kept = engine.NewKeyedAside(l.value, in, key)
	}
	k.late = append(k.late, l)
	return l
}

// add takes a record as [engine.Aside.Add] does.
func (l *lateRecords) add(t *engine.Task, p int, key, value raw.Ref) {
	l.counts[p]++
	if l.kept != nil {
		l.value.Move(l.kept.Add(t, p, key), value)
	}
}

// data returns the records, which have all been found once results is prepared.
func (l *lateRecords) data(results *engine.Data) *engine.Data {
	if l.kept == nil {
		return nil
	}
	return l.kept.Data(results.Prepare)
}

// countLate counts the late records of a batch that is complete, and logs them at most once a minute.
func (k *keyed) countLate() {
	var late int64
	for _, input := range k.late {
		for _, n := range input.counts {
			late += n
		}
	}
	k.late = nil
	k.Counters.Late.Add(late)
	if late == 0 || k.warned != 0 && graph.Duration(k.now.Time-k.warned) < time.Minute {
		return
	}
	k.warned = k.now.Time
	k.Logger.Warn("records are too late for an operator; see eventtime.WithLateness and eventtime.Late",
		"stream", k.Op.Name, "records", late, "watermark", markTime(k.last.before))
}

// strictTolerance returns the tolerance for an input of an operator that can take no record behind the watermark.
func strictTolerance(in *graph.Vertex) int64 {
	if traitsOf(in).behind {
		return 0
	}
	return takesAll // Assign has set those aside
}
