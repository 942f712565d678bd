package engine

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// dealer deals the chunks of one partition to the buffers of the next stage's partitions.
type dealer func(t *Task, from int, to []Buffer) func(chunk raw.Slice)

// deal returns the cells of a shuffle: what each partition of d has for each of n new ones.
func deal(ctx context.Context, op *Op, d *Data, n int, begin dealer) ([][]Buffer, error) {
	cells := make([][]Buffer, len(d.homes))
	for from := range cells {
		cells[from] = d.env.buffers(d.Type, n)
	}
	return cells, d.Each(ctx, op, func(t *Task, from int) error {
		dealChunk := begin(t, from, cells[from])
		return d.scan(t, from, func(chunk raw.Slice) error {
			t.Enter(op)
			dealChunk(chunk)
			return nil
		})
	})
}

// shuffle moves d's records to partitions at homes, in the order of d's partitions.
func shuffle(op *Op, d *Data, homes []int, begin dealer) *Data {
	return Stage(d.env, d.Type, homes, func(ctx context.Context, parts []Buffer) error {
		cells, err := deal(ctx, op, d, len(homes), begin)
		if err == nil {
			err = transfer(ctx, op, d.env, Cargo{Type: d.Type}, d.homes, homes, cells)
		}
		for to, home := range homes {
			for from := 0; err == nil && d.env.Here(home) && from < len(cells); from++ {
				parts[to].absorb(&cells[from][to])
			}
		}
		return err
	})
}

// route moves each record of d to the partition that target gives. Where d carries ranks, it merges by
// them. The records keep their origins, and get ranks of their own if order asks for that.
func route(op *Op, d *Data, homes []int, cargo Cargo, order *ranking, target func(record raw.Ref) int) *Data {
	typ := d.Type
	return Stage(d.env, typ, homes, func(ctx context.Context, parts []Buffer) error {
		numbers, seen := order.begin(), make([][]rank, len(d.homes))
		cells, err := deal(ctx, op, d, len(homes), func(t *Task, from int, to []Buffer) func(raw.Slice) {
			ranked, next := d.ranked(from) != nil, rank{Major: int64(from)}
			var origin Origin
			return func(chunk raw.Slice) {
				for i := 0; t.Origin != origin && i < len(to); i++ {
					to[i].from(t.Origin)
				}
				origin = t.Origin
				for i := range chunk.Len {
					record := chunk.Data.Index(i, typ.Size)
					cell := &to[target(record)]
					typ.Move(cell.Add(), record)
					switch {
					case numbers && ranked:
						seen[from] = append(seen[from], t.rank)
						fallthrough
					case numbers:
						cell.stamp(next)
						next.Minor++
					case ranked:
						cell.stamp(t.rank)
					}
				}
			}
		})
		if err == nil && numbers {
			err = renumber(ctx, op, d, seen, cells)
		}
		if err == nil {
			err = transfer(ctx, op, d.env, cargo, d.homes, homes, cells)
		}
		if err != nil {
			return err
		}
		return d.env.Each(ctx, op, homes, func(_ *Task, to int) error {
			receive(d, cells, to, &parts[to])
			if !numbers {
				parts[to].ranks = nil
			}
			return nil
		})
	})
}

// receive moves what the partitions of d have for partition to into out, in order.
func receive(d *Data, cells [][]Buffer, to int, out *Buffer) {
	for from := 0; from < len(cells); {
		s := d.ranked(from)
		if s == nil {
			out.absorb(&cells[from][to])
			from++
			continue
		}
		var mixed []*Buffer
		for ; from < s.to; from++ {
			mixed = append(mixed, &cells[from][to])
		}
		out.absorb(mergeByRank(d.Type, mixed))
	}
}

// PartitionByKey moves each pair to the partition of its key's group. With inOrder, each key's records
// arrive in the order of their source, even if they have been shuffled by another key before.
func PartitionByKey(op *Op, key *table.Key, d *Data, inOrder bool) *Data {
	return partitionByKey(op, key, d, d.env.Parts(), inOrder)
}

// PartitionWithOrigins is PartitionByKey in order, but the pairs keep their origins.
func PartitionWithOrigins(op *Op, key *table.Key, d *Data) *Data {
	return routeByKey(op, key, d, d.env.Parts(), true)
}

func partitionByKey(op *Op, key *table.Key, d *Data, n int, inOrder bool) *Data {
	if d.keyed && len(d.homes) == n {
		return d
	}
	return routeByKey(op, key, withoutOrigin(d), n, inOrder)
}

func routeByKey(op *Op, key *table.Key, d *Data, n int, inOrder bool) *Data {
	if inOrder {
		d.wantOrder()
	}
	order := &ranking{inputs: []*Data{d}}
	if n == 1 {
		joined := coalesce(d, 1)
		return Narrow(joined, d.Type, joined.scan).markKeyed(order)
	}
	target := func(pair raw.Ref) int { return key.Partition(pair, n) }
	return route(op, d, d.env.Spread(n), Cargo{Type: d.Type, Key: key}, order, target).markKeyed(order)
}

// withoutOrigin hides where d's records came from, for an operator whose results are made of several records.
func withoutOrigin(d *Data) *Data {
	return Narrow(d, d.Type, func(t *Task, p int, emit Emit) error {
		defer func() { t.Origin = Origin{} }() // for what the operator puts out after its input
		return d.scan(t, p, func(chunk raw.Slice) error {
			origin := t.Origin
			t.Origin = Origin{}
			err := emit(chunk)
			t.Origin = origin
			return err
		})
	})
}

// Gather moves all records to one partition on the leader.
func Gather(op *Op, d *Data) *Data { return copyTo(op, d, []int{0}) }

// ToLeader returns d with all its records on the leader, in any number of partitions.
func ToLeader(op *Op, d *Data) *Data {
	if d.env.Exchange == nil {
		return d
	}
	return Gather(op, d)
}

// Broadcast returns d with all its records on every node, for [CollectHere].
func Broadcast(op *Op, d *Data) *Data {
	if d.env.Exchange == nil {
		return d
	}
	homes := make([]int, d.env.Hosts())
	for node := range homes {
		homes[node] = node
	}
	return copyTo(op, d, homes)
}

// copyTo makes a partition with all of d's records at each of homes.
func copyTo(op *Op, d *Data, homes []int) *Data {
	return shuffle(op, d, homes, func(_ *Task, _ int, to []Buffer) func(raw.Slice) {
		return func(chunk raw.Slice) {
			if len(to) == 1 {
				to[0].Append(Origin{}, chunk)
				return
			}
			chunk = d.Type.Clone(chunk)
			for i := range to {
				to[i].Keep(Origin{}, chunk)
			}
		}
	})
}

// numbered returns d, cached, with a prepare that also sets starts: the index of each partition's
// first record, and then the total.
func numbered(op *Op, d *Data) (_ *Data, starts []int) {
	cached := Cache(op, d)
	starts = make([]int, len(d.homes)+1)
	out := Narrow(cached, d.Type, cached.scan)
	out.prepare = Once(func(ctx context.Context) error {
		counts, err := Collect(ctx, op, partitionSizes(op, cached))
		for p, n := range raw.As[int](counts) {
			starts[p+1] = starts[p] + n
		}
		return err
	})
	return out, starts
}

// maxPartitions bounds Repartition, since a shuffle has a cell for each old and new partition.
const maxPartitions = 10_000

// CheckPartitions says why Repartition cannot make n partitions, or returns nil.
func CheckPartitions(n int) error {
	if n < 1 || n > maxPartitions {
		return fmt.Errorf("%d partitions; use 1 to %d", n, maxPartitions)
	}
	return nil
}

// Repartition cuts d into n partitions of equal size, in the same order. Records keep their origins.
func Repartition(op *Op, d *Data, n int) *Data {
	if d.env.inheritsOrder() {
		d = InOrder(op, d)
	}
	d, starts := numbered(op, Compact(d))
	return shuffle(op, d, d.env.Spread(n), func(t *Task, from int, to []Buffer) func(raw.Slice) {
		next, total := starts[from], starts[len(starts)-1]
		return func(chunk raw.Slice) {
			for chunk.Len > 0 {
				p := next * n / total
				end := ((p+1)*total + n - 1) / n
				run := min(end-next, chunk.Len)
				to[p].Append(t.Origin, d.Type.Cut(chunk, 0, run))
				next, chunk = next+run, d.Type.Cut(chunk, run, chunk.Len)
			}
		}
	})
}

// ZipWithIndex pairs each record with its place in the collection, from 0.
func ZipWithIndex(op *Op, d *Data) *Data {
	d, starts := numbered(op, d)
	typ := raw.PairOf(d.Type, raw.TypeFor[int]())
	place := typ.Field("Value")
	return Rewrite(op, d, typ, func(p int) func(raw.Ref, *Emitter) {
		next := starts[p]
		return func(record raw.Ref, out *Emitter) {
			pair := out.Add()
			d.Type.Move(pair, record)
			*raw.At[int](place.In(pair)) = next
			next++
		}
	})
}
