package state

import (
	"context"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/messages"
)

// Keyed is a map whose keys are dealt to partitions as [engine.PartitionByKey] deals them.
// It copies keys on the way in. Values are the operator's to copy, so that they pin no block.
type Keyed = Partitioned[*Part]

// Series is like [Keyed], with a list of items in order of time for each key. Items are stored one by
// one, so a checkpoint costs what has changed however long the lists are.
type Series = Partitioned[*SeriesPart]

type partition interface {
	Len() int
	changed() bool
	keys() *Keys
	// save writes the changes since it was last called, and repeat writes a key whether or not it has changed.
	save()
	repeat(i int)
	load(from source) error
}

// Partitioned is a table with a part for each partition of the keys.
type Partitioned[P partition] struct {
	place Place
	homes []int
	parts []P // nil where another node is at home
	local []P
}

func openParts[P partition](ctx context.Context, place Place, c coders, stored Stored, create func(*writer) P) (Table, error) {
	env := place.Env
	t := &Partitioned[P]{place: place, homes: env.Spread(env.Parts()), parts: make([]P, env.Parts())}
	for p, home := range t.homes {
		if env.Here(home) {
			out := &writer{coders: c}
			out.from, out.to = keygroup.Range(p, len(t.parts))
			t.parts[p] = create(out)
			t.local = append(t.local, t.parts[p])
		}
	}
	if stored.Chain == nil {
		return t, nil
	}
	return t, env.Each(ctx, place.Op, t.homes, func(_ *engine.Task, p int) error {
		from, to := keygroup.Range(p, len(t.parts))
		return t.parts[p].load(source{ctx, c, stored, from, to})
	})
}

// Part returns partition p, which one goroutine may use at a time.
func (t *Partitioned[P]) Part(p int) P { return t.parts[p] }

// Len implements [Table].
func (t *Partitioned[P]) Len() (n int) {
	for _, part := range t.local {
		n += part.Len()
	}
	return n
}

// Tidy implements [Table].
func (t *Partitioned[P]) Tidy() {
	for _, part := range t.local {
		part.keys().shrink()
	}
}

// Encode implements [Table].
func (t *Partitioned[P]) Encode(ctx context.Context, step messages.Rewrite) (all Changes, err error) {
	if step.To == 0 && !slices.ContainsFunc(t.local, P.changed) {
		for _, part := range t.local {
			all.Live += part.keys().out.live
		}
		return all, nil
	}
	changes := make([]Changes, len(t.homes))
	err = t.place.Env.Each(ctx, t.place.Op, t.homes, func(_ *engine.Task, p int) (err error) {
		changes[p], err = encode(t.parts[p], step)
		return err
	})
	if err != nil {
		return Changes{}, err
	}
	for _, c := range changes {
		all.Add(c)
	}
	return all, nil
}

func encode(part partition, step messages.Rewrite) (Changes, error) {
	part.keys().eachToRewrite(step, part.repeat)
	part.save()
	return part.keys().out.changes()
}
