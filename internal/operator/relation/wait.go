package relation

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// wait is the plan of an operator that holds a stream's records back until a table has read its backlog.
type wait struct {
	sources []*graph.Vertex // those of the table that do not feed the stream too
	streams []*graph.Vertex // the sources of the stream
	parcel  *raw.Type       // a pair of a parcelKey and some records
}

// parcelKey is the place of some held records in the order of their stream.
type parcelKey struct {
	_          struct{} `cbor:",toarray"`
	Batch      graph.Time
	Part, Next int
}

// waiting is how far a table has come with its backlog. It is stored.
type waiting struct {
	Over     bool
	Holding  bool
	CaughtUp []engine.Origin // the source partitions that have been read to their end once
}

const (
	heldTable = "held records"
	waitTable = "wait"
	waitKey   = "progress"

	// pauseAt is how many bytes of records a node holds before it pauses their sources.
	pauseAt = 16 << 20
)

var parcelKeys = table.KeyFor[parcelKey]()

// planWait gives spec the inputs stream and consulted, and what it needs to hold the first back for the second.
func planWait(spec *graph.Spec, stream, consulted *graph.Vertex) wait {
	spec.Inputs = []graph.Edge{{From: stream}, {From: consulted, Consulted: true}}
	own := stream.Upstream()
	w := wait{streams: own, sources: slices.DeleteFunc(consulted.Upstream(), func(v *graph.Vertex) bool { return slices.Contains(own, v) })}
	for _, v := range w.sources {
		if v.Source != nil {
			v.Amend(spec.Kind, func(s *graph.Spec) { s.Source.Awaited = true })
		}
	}
	if len(w.sources) > 0 {
		contents := raw.StructOf(raw.Field{Name: "Origin", Type: raw.TypeFor[engine.Origin]()}, raw.Field{Name: "Records", Type: stream.Type.SliceOf()})
		w.parcel = raw.PairOf(parcelKeys.Type, contents)
		spec.Tables = []state.Spec{{Name: heldTable, Key: parcelKeys, Value: contents}, state.NotesSpec(waitTable, raw.TypeFor[waiting]())}
		spec.Sends = append(spec.Sends, engine.Cargo{Type: w.parcel, Key: parcelKeys})
	}
	return w
}

// parcel has the layout of a wait's parcels.
type parcel struct {
	key      parcelKey
	contents contents
}

type contents struct {
	origin  engine.Origin
	records raw.Slice
}

// gate carries a wait out.
type gate struct {
	*graph.Context
	wait
	held     *state.Keyed // nil if there is nothing to wait for
	progress state.Notes[waiting]
	size     atomic.Int64  // the bytes that this node has added to held
	shown    *atomic.Int64 // 1 while it waits
}

func (w wait) open(c *graph.Context) *gate {
	g := &gate{Context: c, wait: w, shown: c.Counters.Gauge("waiting_for_table")}
	if w.parcel != nil {
		g.held, g.progress = c.Tables[heldTable].(*state.Keyed), state.Notes[waiting]{Table: c.Tables[waitTable].(*state.Shared)}
	}
	return g
}

// pass returns the records that may go on in this batch: none while the table is behind, and then first
// those that were held.
func (g *gate) pass(b *graph.Batch) *engine.Data {
	records := b.Inputs[0]
	if g.held == nil {
		return records
	}
	before, _ := g.progress.Get(waitKey)
	if before.Over {
		return records
	}
	caughtUp, behind := g.follow(before.CaughtUp, b.Logged.Partitions)
	if behind && !b.Final {
		g.progress.Set(waitKey, waiting{Holding: true, CaughtUp: caughtUp})
		g.shown.Store(1)
		if g.size.Load() >= pauseAt {
			b.Pauses = slices.DeleteFunc(slices.Clone(g.streams), func(v *graph.Vertex) bool { return v.Source == nil || v.Source.Awaited })
		}
		b.Always(g.hold(b.Time, g.KeepingOrder(records)))
		return engine.FromSlice(g.Env, records.Type, raw.Slice{})
	}
	g.progress.Set(waitKey, waiting{Over: true})
	g.shown.Store(0)
	if !before.Holding {
		return records
	}
	released := g.release(records.Type)
	b.Always(released.Prepare)
	return engine.Union(g.Op, released, records)
}

// follow adds the partitions that are caught up now, and reports whether any has never been. A busy source
// may not have all of them caught up at one moment.
func (g *gate) follow(known []engine.Origin, open []messages.PartitionStatus) (caughtUp []engine.Origin, behind bool) {
	lags := map[engine.Origin]int64{}
	var partitions []engine.Origin
	for _, status := range open {
		if slices.ContainsFunc(g.sources, func(v *graph.Vertex) bool { return v.Source != nil && v.Op.Name == status.Stream }) {
			partition := engine.Origin{Stream: status.Stream, Partition: status.Partition}
			partitions, lags[partition] = append(partitions, partition), lags[partition]+status.Lag
		}
	}
	for _, partition := range known {
		// A lag with no partition may stand for any of them, so it always counts.
		if partition.Partition != "" {
			lags[partition] = 0
		}
	}
	for _, partition := range partitions {
		if lags[partition] > 0 {
			behind = true
		} else {
			caughtUp = append(caughtUp, partition)
		}
	}
	return caughtUp, behind
}

// hold returns the update that stores records, a chunk under each key.
func (g *gate) hold(now graph.Time, records *engine.Data) func(context.Context) error {
	detach, measure := clone.Value(records.Type), clone.Size(records.Type)
	parcels := engine.PartitionByKey(g.Op, parcelKeys, engine.Summary(records, g.parcel, func(t *engine.Task, p int, emit engine.Emit) error {
		key := parcelKey{Batch: now, Part: p}
		return records.Scan(t, p, func(chunk raw.Slice) error {
			t.Enter(g.Op)
			key.Next++
			own := records.Type.Clone(chunk)
			detach.All(records.Type.Column(own, 0))
			return emit(raw.Erase([]parcel{{key, contents{t.Origin, own}}}))
		})
	}), false)
	return func(ctx context.Context) error {
		return parcels.Each(ctx, g.Op, func(t *engine.Task, p int) error {
			return parcels.Scan(t, p, func(chunk raw.Slice) error {
				for _, one := range raw.As[parcel](chunk) {
					i, _ := g.held.Part(p).Insert(raw.RefOf(&one.key))
					*raw.At[contents](g.held.Part(p).Edit(i)) = one.contents
					g.size.Add(measure(one.contents.records))
				}
				return nil
			})
		})
	}
}

// release takes the held records out of the state, and returns them in order.
func (g *gate) release(typ *raw.Type) *engine.Data {
	taken := engine.Stage(g.Env, g.parcel, g.Env.Spread(g.Env.Parts()), func(ctx context.Context, parts []engine.Buffer) error {
		return g.EachPart(ctx, func(p int) {
			held := g.held.Part(p)
			for i := range held.All() {
				*raw.At[parcel](parts[p].Add()) = parcel{*raw.At[parcelKey](held.Key(i)), *raw.At[contents](held.Value(i))}
				held.Delete(i)
			}
		})
	})
	return engine.Stage(g.Env, typ, []int{0}, func(ctx context.Context, parts []engine.Buffer) error {
		all, err := engine.CollectHere(ctx, g.Op, engine.ToLeader(g.Op, taken))
		parcels := raw.As[parcel](all)
		slices.SortFunc(parcels, func(a, b parcel) int {
			return cmp.Or(cmp.Compare(a.key.Batch, b.key.Batch), cmp.Compare(a.key.Part, b.key.Part), cmp.Compare(a.key.Next, b.key.Next))
		})
		for _, one := range parcels {
			parts[0].Keep(one.contents.origin, one.contents.records)
		}
		return err
	})
}
