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

// Partitioned is a table with a part for each partition of the keys.
type Partitioned[P holder] struct {
	place Place
	homes []int
	parts []P // nil where another node is at home
	local []P
}

func openParts[P holder](ctx context.Context, s Spec, place Place, c coders, stored Stored, create func(*writer) P) (Table, error) {
	env := place.Env
	t := &Partitioned[P]{place: place, homes: env.Spread(env.Parts()), parts: make([]P, env.Parts())}
	for p, home := range t.homes {
		if env.Here(home) {
			out := &writer{coders: c, mute: !place.Durable}
			out.from, out.to = keygroup.Range(p, len(t.parts))
			t.parts[p] = create(out)
			t.local = append(t.local, t.parts[p])
		}
	}
	if place.Tier != nil {
		tiered := tieredTable{op: place.Op, homes: t.homes, parts: make([]*cold, len(t.homes))}
		for p, home := range t.homes {
			if env.Here(home) {
				tiered.parts[p] = newCold(place.Tier, s, stored.ID, t.parts[p])
			}
		}
		place.Tier.tables = append(place.Tier.tables, tiered)
	}
	if stored.Chain == nil {
		return t, nil
	}
	return t, env.Each(ctx, place.Op, t.homes, func(_ *engine.Task, p int) error {
		part := t.parts[p]
		k, load := part.keys(), part.load
		if k.cold != nil {
			load = k.cold.restore
		}
		if err := load(source{ctx: ctx, coders: c, Stored: stored, from: k.out.from, to: k.out.to}); err != nil {
			return err
		}
		part.loaded()
		return nil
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
		part.keys().tidy()
	}
}

// Encode implements [Table].
func (t *Partitioned[P]) Encode(ctx context.Context, step messages.Rewrite) (all Changes, err error) {
	unwritten := func(part P) bool { return part.changed() || part.keys().out.changed > 0 }
	if step.To == 0 && !slices.ContainsFunc(t.local, unwritten) {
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

func encode(part holder, step messages.Rewrite) (Changes, error) {
	k := part.keys()
	if k.cold != nil && step.From == 0 {
		k.cold.rewritten = 0
	}
	if !k.spilled() {
		k.eachToRewrite(step, part.repeat)
		saveAll(part)
		return k.out.changes()
	}
	if err := k.cold.save(); err != nil {
		return Changes{}, err
	}
	if err := k.cold.rewrite(step); err != nil {
		return Changes{}, err
	}
	return k.out.changes()
}
