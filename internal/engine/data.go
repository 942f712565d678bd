package engine

import (
	"context"
	"sync"

	"github.com/millrace/millrace/internal/engine/raw"
)

// ChunkSize is the number of records that operators aim to hand on at a time, so that the chunks
// of a whole stage stay in the first-level cache.
const ChunkSize = 512

// Emit takes the next chunk of a partition.
type Emit = func(chunk raw.Slice) error

// Scan computes partition p, which is at home on this node.
type Scan = func(t *Task, p int, emit Emit) error

// Data is a partitioned collection. Its order is that of its partitions.
type Data struct {
	Type *raw.Type // of its records
	placement
	prepare func(context.Context) error // runs the stages that scan reads from
	scan    Scan
	stored  bool // scanning runs no user code, so a cache would gain nothing
	// retraceable says that scanning it again has no effect, and leads back to a source. See [Trace].
	retraceable bool

	first   func(n int) *Data // if set, a cheaper way to the first n records
	indexes sync.Map          // by number of partitions, for joins
}

type placement struct {
	env   *Env
	homes []int     // of each partition
	keyed bool      // each pair is in the partition that its key's group is dealt to
	mixed []stretch // the partitions whose records are not in the order of their source
}

// Of is a Data whose records the compiler knows to be of type T. It is what an rdd.RDD is.
type Of[T any] struct {
	_    [0]*T
	data *Data
}

// Typed returns d as a collection of T.
func Typed[T any](d *Data) *Of[T] { return &Of[T]{data: d} }

// Erased returns the Data of a typed collection, or nil for nil.
func Erased[T any](typed *Of[T]) *Data {
	if typed == nil {
		return nil
	}
	return typed.data
}

func ready(context.Context) error { return nil }

// Source returns a collection that scan reads, with no stage before it.
func Source(env *Env, typ *raw.Type, homes []int, scan Scan) *Data {
	return &Data{Type: typ, placement: placement{env: env, homes: homes}, prepare: ready, scan: scan, stored: true}
}

// Failed returns a collection on which every action returns err.
func Failed(env *Env, typ *raw.Type, err error) *Data {
	d := FromSlice(env, typ, raw.Slice{})
	d.prepare = func(context.Context) error { return err }
	return d
}

// FromSlice deals records, which every node has, evenly to the environment's partitions.
func FromSlice(env *Env, typ *raw.Type, records raw.Slice) *Data {
	n := env.Parts()
	return Source(env, typ, env.Spread(n), func(t *Task, p int, emit Emit) error {
		return EmitAll(t, typ, typ.Cut(records, p*records.Len/n, (p+1)*records.Len/n), emit)
	})
}

// EmitAll hands records on in chunks.
func EmitAll(t *Task, typ *raw.Type, records raw.Slice, emit Emit) error {
	for from := 0; from < records.Len; from += ChunkSize {
		if t.Context.Err() != nil {
			return context.Cause(t.Context)
		}
		if err := emit(typ.Cut(records, from, min(from+ChunkSize, records.Len))); err != nil {
			return err
		}
	}
	return nil
}

// Env returns where d is computed.
func (d *Data) Env() *Env { return d.env }

// Homes returns the home of each partition. The caller must not change it.
func (d *Data) Homes() []int { return d.homes }

// Prepare runs the stages before d's last one, unless they have run.
func (d *Data) Prepare(ctx context.Context) error { return d.prepare(ctx) }

// Scan computes one partition of a prepared collection.
func (d *Data) Scan(t *Task, p int, emit Emit) error { return d.scan(t, p, emit) }

// Each prepares d and calls f, on the workers, for each partition at home here.
func (d *Data) Each(ctx context.Context, op *Op, f func(t *Task, p int) error) error {
	if err := d.prepare(ctx); err != nil {
		return err
	}
	return d.env.Each(ctx, op, d.homes, f)
}

// Narrow returns a collection whose partition p is what scan makes of d's, chunk by chunk.
func Narrow(d *Data, typ *raw.Type, scan Scan) *Data {
	return &Data{Type: typ, placement: placement{env: d.env, homes: d.homes, mixed: d.mixed}, prepare: d.prepare, scan: scan}
}

// Summary is Narrow for records that each stand for a whole partition, and so have no place in its order.
func Summary(d *Data, typ *raw.Type, scan Scan) *Data {
	out := Narrow(d, typ, scan)
	out.mixed = nil
	return out
}

// In returns d as a collection of env. One that stands alone becomes a single partition, since the
// number that it has depends on the machine.
func In(env *Env, d *Data) *Data {
	if d.env == env {
		return d
	}
	d = coalesce(d, 1)
	return &Data{Type: d.Type, placement: placement{env: env, homes: d.homes}, prepare: d.prepare, scan: d.scan, stored: d.stored}
}

// shared returns the environment of an operator on two collections: a job's, if either is in one.
func shared(a, b *Env) *Env {
	if b.inJob() && !a.inJob() {
		return b
	}
	return a
}

// Compact returns d in no more partitions than there are workers, if it all has one home.
func Compact(d *Data) *Data {
	if d.env.Nodes > 1 {
		return d
	}
	return coalesce(d, d.env.Workers)
}

// coalesce joins runs of d's partitions, which all have one home, into at most n.
func coalesce(d *Data, n int) *Data {
	m := len(d.homes)
	if m <= n {
		return d
	}
	out := Summary(d, d.Type, func(t *Task, p int, emit Emit) error {
		for from := p * m / n; from < (p+1)*m/n; from++ {
			if err := d.scan(t, from, emit); err != nil {
				return err
			}
		}
		return nil
	})
	out.homes, out.stored, out.retraceable = d.homes[:n], d.stored, d.retraceable
	return out
}
