package engine

import (
	"context"
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
)

// maxUnionWidth bounds the partitions of a union in a job, for each worker. A union has those of all its
// inputs, so where the branches of a stream are united again and again, their number would double each time.
const maxUnionWidth = 64

// Union returns the records of all, one collection after the other. There is at least one.
func Union(op *Op, all ...*Data) *Data {
	d := concatenate(all)
	switch env := d.env; {
	case !env.inJob() || len(d.homes) <= maxUnionWidth*env.Parts():
		return d
	case env.Nodes == 1 && d.mixed == nil:
		return coalesce(d, env.Workers)
	}
	return joinAtHome(op, d)
}

// concatenate returns the partitions of all, one collection after the other.
func concatenate(all []*Data) *Data {
	type part struct {
		of *Data
		p  int
	}
	out := &Data{Type: all[0].Type, placement: placement{env: all[0].env}, stored: true, retraceable: true}
	for _, d := range all {
		out.env = shared(out.env, d.env)
	}
	var parts []part
	for _, d := range all {
		if out.env.inJob() {
			d = In(out.env, d)
		}
		for _, s := range d.mixed {
			out.mixed = append(out.mixed, stretch{len(parts) + s.from, len(parts) + s.to, s.ranking})
		}
		out.homes, out.stored = append(out.homes, d.homes...), out.stored && d.stored
		out.retraceable = out.retraceable && d.retraceable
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
	out.scan = func(t *Task, p int, emit Emit) error { return parts[p].of.scan(t, parts[p].p, emit) }
	return out
}

// maxSteps keeps the steps of ranks from overflowing.
const maxSteps = 1 << 30

// joinAtHome joins the partitions of each home into one for each of its workers. No record changes its node.
// That mixes the order of d, so the result is ranked on demand, as that of a keyed stage is.
func joinAtHome(op *Op, d *Data) *Data {
	firstStep, steps := firstSteps(d)
	order := &ranking{inputs: []*Data{d}, steps: steps}
	var joined [][]int
	out := Narrow(d, d.Type, func(t *Task, p int, emit Emit) error {
		for _, from := range joined[p] {
			ranked := d.ranked(from) != nil
			err := d.scan(t, from, func(chunk raw.Slice) error {
				own := t.rank
				t.rank = rank{Step: firstStep[from], Major: int64(from)}
				if ranked {
					t.rank = rank{Step: firstStep[from] + own.Step, Major: own.Major, Minor: own.Minor}
				}
				err := emit(chunk)
				t.rank = own
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	out.prepare = Once(func(ctx context.Context) error {
		if order.begin() && steps == maxSteps {
			return op.Errorf("too many unions follow one another to keep the records in order; use one Map in place of each pair of Filters")
		}
		err := d.prepare(ctx)
		joined = dealAtHome(d)
		return err
	})
	out.homes, out.stored = d.env.Spread(d.env.Parts()), d.stored
	out.mixed = []stretch{{0, len(out.homes), order}}
	return out
}

// firstSteps gives each stretch of d steps of its own, and a step to the partitions between two stretches.
// It returns the first step of each partition, and the bound on them all.
func firstSteps(d *Data) (first []int, steps int) {
	for _, s := range d.mixed {
		first = append(first, slices.Repeat([]int{steps}, s.from-len(first))...)
		first = append(first, slices.Repeat([]int{steps + 1}, s.to-s.from)...)
		steps = min(steps+1+max(s.steps, 1), maxSteps-1)
	}
	return append(first, slices.Repeat([]int{steps}, len(d.homes)-len(first))...), steps + 1
}

// dealAtHome returns which partitions of a prepared collection go to each worker. They go in runs, which keeps
// their order. Those of a ranked stretch each go to another worker, whose records then stay in the order of rank.
func dealAtHome(d *Data) [][]int {
	workers := d.env.Workers
	joined, total, dealt := make([][]int, d.env.Parts()), make([]int, d.env.Nodes), make([]int, d.env.Nodes)
	for _, home := range d.homes {
		total[home]++
	}
	for p, home := range d.homes {
		to := home*workers + dealt[home]*workers/total[home]
		if s := d.ranked(p); s != nil {
			to = p - s.from
		}
		joined[to] = append(joined[to], p)
		dealt[home]++
	}
	return joined
}
