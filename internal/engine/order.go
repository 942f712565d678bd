package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine/raw"
)

// A shuffle by key keeps the order of each key's records, but not that of the stream. If a second
// shuffle by another key follows, its operator would get a key's records in an order that depends on the
// layout. So an operator that cares asks for order while the lineage is built. The keyed stages before it
// then give each record a rank, and its shuffle merges by rank. Nobody else pays for that.
//
// Narrow operators need not know of ranks: a ranked stage hands on one rank's records at a time, and the
// task holds the rank meanwhile.

// rank is a record's place in the order of its source.
type rank struct {
	_     struct{} `cbor:",toarray"`
	Step  int      // an operator puts out the results of each input in turn, and then those of settling
	Major int64    // the source's partition, or an event time
	Minor uint64   // the place in that partition, or the hash of a key
}

func (a rank) compare(b rank) int {
	switch {
	case a.Step != b.Step:
		return cmp.Compare(a.Step, b.Step)
	case a.Major != b.Major:
		return cmp.Compare(a.Major, b.Major)
	}
	return cmp.Compare(a.Minor, b.Minor)
}

// ranking says whether a keyed stage ranks its records.
type ranking struct {
	inputs []*Data // whose ranks its own follow from
	steps  int     // its ranks have a Step below this
	wanted atomic.Bool
	on     bool // wanted, when the stage began to run
}

// stretch is the partitions of one keyed stage within a collection.
type stretch struct {
	from, to int
	*ranking
}

// markKeyed says that d, which is new, is partitioned by key and ranked by r on demand.
func (d *Data) markKeyed(r *ranking) *Data {
	d.keyed, d.mixed = true, nil
	if d.env.inJob() {
		d.mixed = []stretch{{0, len(d.homes), r}}
	}
	return d
}

// begin settles whether the stage ranks.
func (r *ranking) begin() bool {
	r.on = r.wanted.Load()
	return r.on
}

// wantOrder asks the keyed stages that d reads for ranks.
func (d *Data) wantOrder() {
	for _, s := range d.mixed {
		if s.wanted.CompareAndSwap(false, true) {
			for _, in := range s.inputs {
				in.wantOrder()
			}
		}
	}
}

// ranked returns the stretch that partition p of a prepared collection is in, if it carries ranks.
// A stretch of one partition needs none.
func (d *Data) ranked(p int) *stretch {
	for i := range d.mixed {
		if s := &d.mixed[i]; s.on && s.from <= p && p < s.to && s.to-s.from > 1 {
			return s
		}
	}
	return nil
}

// steps returns the bound on the Step of d's ranks.
func (d *Data) steps() int {
	steps := 1
	for _, s := range d.mixed {
		steps = max(steps, s.steps)
	}
	return steps
}

// InOrder returns d with its partitions in the order of its source.
func InOrder(op *Op, d *Data) *Data {
	d.wantOrder()
	if d.mixed != nil && d.env.Parts() == 1 {
		d = withoutOrigin(d) // as with more partitions
	}
	if d.mixed == nil || d.env.Parts() == 1 {
		return Summary(d, d.Type, d.scan)
	}
	return route(op, withoutOrigin(d), []int{0}, Cargo{Type: d.Type}, &ranking{}, func(raw.Ref) int { return 0 })
}

// rankedRecord is a record of one of several lists.
type rankedRecord struct {
	rank        rank
	list, index int32
}

func byRank(a, b rankedRecord) int { return a.rank.compare(b.rank) }

// interleave returns the order of the records in lists, each of which is in order.
func interleave(lists [][]rank) []rankedRecord {
	runs := make([][]rankedRecord, len(lists))
	for list, ranks := range lists {
		runs[list] = make([]rankedRecord, len(ranks))
		for i, r := range ranks {
			runs[list][i] = rankedRecord{r, int32(list), int32(i)}
		}
	}
	return mergeRuns(runs, byRank)
}

// mergeByRank returns the records of buffers, each of which is in order, in order.
func mergeByRank(typ *raw.Type, buffers []*Buffer) *Buffer {
	ranks, records := make([][]rank, len(buffers)), make([]raw.Slice, len(buffers))
	for i, b := range buffers {
		ranks[i], records[i] = b.ranks, b.Slice()
	}
	order := interleave(ranks)
	merged := arrange(typ, records, order)
	_ = merged.setOrigins(originsInOrder(buffers, order)) // it fails only for runs of another length
	return merged
}

// sortByRank returns the records of b in the order of their ranks. Equal ones keep theirs.
func sortByRank(b *Buffer) *Buffer {
	order := interleave([][]rank{b.ranks})
	mergeSort(order, slices.Clone(order), byRank)
	return arrange(b.typ, []raw.Slice{b.Slice()}, order)
}

func arrange(typ *raw.Type, lists []raw.Slice, order []rankedRecord) *Buffer {
	out := &Buffer{typ: typ, tail: typ.Make(len(order)), ranks: make([]rank, len(order))}
	for i, r := range order {
		typ.Move(typ.At(out.tail, i), typ.At(lists[r.list], int(r.index)))
		out.ranks[i] = r.rank
	}
	return out
}

// renumber gives the records that cells got from the ranked partitions of d their places in d's order.
// Their ranks so far are their places in their partition, and seen has the ranks that they came with.
func renumber(ctx context.Context, op *Op, d *Data, seen [][]rank, cells [][]Buffer) error {
	if !slices.ContainsFunc(d.mixed, func(s stretch) bool { return d.ranked(s.from) != nil }) {
		return nil
	}
	all, err := Share(ctx, op, d.env, d.homes, raw.TypeFor[[]rank](), raw.Erase(seen))
	if err != nil {
		return err
	}
	for _, s := range d.mixed {
		if d.ranked(s.from) == nil {
			continue
		}
		lists := raw.As[[]rank](all)[s.from:s.to]
		places := make([][]uint64, len(lists))
		for place, r := range interleave(lists) {
			places[r.list] = append(places[r.list], uint64(place))
		}
		for list, row := range cells[s.from:s.to] {
			for to := range row {
				for i, r := range row[to].ranks {
					row[to].ranks[i] = rank{Major: int64(s.from), Minor: places[list][r.Minor]}
				}
			}
		}
	}
	return nil
}
