package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/record"
)

// Pair is the record of every keyed operator.
type Pair[K, V any] = record.Pair[K, V]

// ChunkSize is the number of records that operators aim to hand on at a time, so that the chunks
// of a whole stage stay in the first-level cache.
const ChunkSize = 512

// Emit takes the next chunk of a partition.
type Emit[T any] = func(chunk []T) error

// Scan computes partition p, which is at home on this node.
type Scan[T any] = func(t *Task, p int, emit Emit[T]) error

// Data is a partitioned collection. Its order is that of its partitions.
type Data[T any] struct {
	layout
	prepare func(context.Context) error // runs the stages that scan reads from
	scan    Scan[T]
	stored  bool // scanning runs no user code, so a cache would gain nothing

	first   func(n int) *Data[T] // if set, a cheaper way to the first n records
	indexes sync.Map             // by number of partitions, for joins
}

type layout struct {
	env   *Env
	homes []int // the node of each partition
	keyed bool  // each pair is in the partition that its key's group is dealt to
}

func ready(context.Context) error { return nil }

// Source returns a collection that scan reads, with no stage before it.
func Source[T any](env *Env, homes []int, scan Scan[T]) *Data[T] {
	return &Data[T]{layout: layout{env: env, homes: homes}, prepare: ready, scan: scan, stored: true}
}

// Failed returns a collection on which every action returns err.
func Failed[T any](env *Env, err error) *Data[T] {
	d := FromSlice[T](env, nil)
	d.prepare = func(context.Context) error { return err }
	return d
}

// FromSlice deals records, which every node has, evenly to the environment's partitions.
func FromSlice[T any](env *Env, records []T) *Data[T] {
	n := env.Parts()
	return Source(env, env.Spread(n), func(t *Task, p int, emit Emit[T]) error {
		return EmitAll(t, records[p*len(records)/n:(p+1)*len(records)/n], emit)
	})
}

// EmitAll hands records on in chunks.
func EmitAll[T any](t *Task, records []T, emit Emit[T]) error {
	for chunk := range slices.Chunk(records, ChunkSize) {
		if t.Context.Err() != nil {
			return context.Cause(t.Context)
		}
		if err := emit(chunk); err != nil {
			return err
		}
	}
	return nil
}

// Env returns where d is computed.
func (d *Data[T]) Env() *Env { return d.env }

// Homes returns the node of each partition. The caller must not change it.
func (d *Data[T]) Homes() []int { return d.homes }

// Prepare runs the stages before d's last one, unless they have run.
func (d *Data[T]) Prepare(ctx context.Context) error { return d.prepare(ctx) }

// Scan computes one partition of a prepared collection.
func (d *Data[T]) Scan(t *Task, p int, emit Emit[T]) error { return d.scan(t, p, emit) }

// Size returns the number of records in one partition of a prepared [Stage], as a hint.
func (d *Data[T]) Size(t *Task, p int) (n int) {
	_ = d.scan(t, p, func(chunk []T) error { // it fails only if cancelled, and so will the caller's scan
		n += len(chunk)
		return nil
	})
	return n
}

// Each prepares d and calls f, on the workers, for each partition at home here.
func (d *Data[T]) Each(ctx context.Context, op *Op, f func(t *Task, p int) error) error {
	if err := d.prepare(ctx); err != nil {
		return err
	}
	return d.env.Each(ctx, op, d.homes, f)
}

// Narrow returns a collection whose partition p is what scan makes of d's.
func Narrow[T, U any](d *Data[T], scan Scan[U]) *Data[U] {
	return &Data[U]{layout: layout{env: d.env, homes: d.homes}, prepare: d.prepare, scan: scan}
}

// KeysOf marks out, which is new and narrow on in, as having left every key where it was.
func KeysOf[T, U any](in *Data[T], out *Data[U]) *Data[U] {
	out.keyed = in.keyed
	return out
}

// Keyed marks d, which is new, as partitioned by key group.
func Keyed[K, V any](d *Data[Pair[K, V]]) *Data[Pair[K, V]] {
	d.keyed = true
	return d
}

// In returns d as a collection of env. One that stands alone is computed by node 0.
func In[T any](env *Env, d *Data[T]) *Data[T] {
	if d.env == env {
		return d
	}
	if env.Exchange != nil {
		d = coalesce(d, 1) // nodes need not agree on its number of partitions
	}
	return &Data[T]{layout: layout{env: env, homes: d.homes}, prepare: d.prepare, scan: d.scan, stored: d.stored}
}

// shared returns the environment of an operator on two collections: a job's, if either is in one.
func shared(a, b *Env) *Env {
	if b.Job && !a.Job {
		return b
	}
	return a
}

// Compact returns d in no more partitions than there are workers, if it is all on one node.
func Compact[T any](d *Data[T]) *Data[T] {
	if d.env.Exchange != nil {
		return d
	}
	return coalesce(d, d.env.Workers)
}

// coalesce joins runs of d's partitions, which are all on one node, into at most n.
func coalesce[T any](d *Data[T], n int) *Data[T] {
	m := len(d.homes)
	if m <= n {
		return d
	}
	out := Narrow(d, func(t *Task, p int, emit Emit[T]) error {
		for from := p * m / n; from < (p+1)*m/n; from++ {
			if err := d.scan(t, from, emit); err != nil {
				return err
			}
		}
		return nil
	})
	out.homes, out.stored = d.homes[:n], d.stored
	return out
}

// Union returns the partitions of all, one collection after the other. There is at least one.
func Union[T any](all ...*Data[T]) *Data[T] {
	type part struct {
		of *Data[T]
		p  int
	}
	out := &Data[T]{layout: layout{env: all[0].env}, stored: true}
	for _, d := range all {
		out.env = shared(out.env, d.env)
	}
	var parts []part
	for _, d := range all {
		d = In(out.env, d)
		out.homes, out.stored = append(out.homes, d.homes...), out.stored && d.stored
		for p := range d.homes {
			parts = append(parts, part{d, p})
		}
	}
	out.prepare = func(ctx context.Context) error {
		for _, d := range all {
			if err := d.prepare(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	out.scan = func(t *Task, p int, emit Emit[T]) error { return parts[p].of.scan(t, parts[p].p, emit) }
	return out
}
