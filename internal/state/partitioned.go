package state

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/journal"
)

// Keyed is a map whose keys are dealt to partitions as [engine.PartitionByKey] deals them.
// It copies keys on the way in. Values are the operator's to copy, so that they pin no block.
type Keyed = Partitioned[*Part]

// Series is like [Keyed], with a list of items in order of time for each key. Items are stored one by
// one, so a checkpoint costs what has changed however long the lists are.
type Series = Partitioned[*SeriesPart]

type partition interface {
	comparable
	Len() int
	changed() bool
	encode(w *writer, full bool)
	load(from source) error
}

// Partitioned is a table with a part for each partition of the keys.
type Partitioned[P partition] struct {
	place  Place
	coders coders
	homes  []int
	parts  []P // nil where another node is at home
	local  []P
}

func openParts[P partition](ctx context.Context, place Place, c coders, sections []journal.Section, create func() P) (Table, error) {
	env := place.Env
	t := &Partitioned[P]{place: place, coders: c, homes: env.Spread(env.Parts()), parts: make([]P, env.Parts())}
	for p, home := range t.homes {
		if env.Here(home) {
			t.parts[p] = create()
			t.local = append(t.local, t.parts[p])
		}
	}
	if len(sections) == 0 {
		return t, nil
	}
	return t, env.Each(ctx, place.Op, t.homes, func(_ *engine.Task, p int) error {
		from, to := keygroup.Range(p, len(t.parts))
		return t.parts[p].load(source{c, sections, from, to})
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

// Encode implements [Table].
func (t *Partitioned[P]) Encode(ctx context.Context, full bool) ([]journal.Section, error) {
	if !full && !slices.ContainsFunc(t.local, P.changed) {
		return nil, nil
	}
	sections := make([][]journal.Section, len(t.homes))
	err := t.place.Env.Each(ctx, t.place.Op, t.homes, func(_ *engine.Task, p int) error {
		w := &writer{coders: t.coders}
		w.from, w.to = keygroup.Range(p, len(t.homes))
		t.parts[p].encode(w, full)
		sections[p] = w.sections
		return w.err
	})
	return slices.Concat(sections...), err
}

// source is the stored entries of a table, of which a partition wants the key groups in [from, to).
type source struct {
	coders
	sections []journal.Section
	from, to int
}

// estimate returns about how many entries the partition has.
func (s source) estimate() (entries int) {
	for _, section := range s.sections {
		if shared := min(section.ToGroup, s.to) - max(section.FromGroup, s.from); shared > 0 {
			entries += int(int64(section.Entries) * int64(shared) / int64(section.ToGroup-section.FromGroup))
		}
	}
	return entries
}

// each calls f, in order, with the partition's entries. The stored key has type typ, and begins with the
// key that decides its group. It is valid during the call. The value of a deletion is nil.
func (s source) each(key *table.Key, typ *raw.Type, f func(key raw.Ref, value []byte) error) error {
	decoded := typ.New()
	for _, section := range s.sections {
		if section.ToGroup <= s.from || section.FromGroup >= s.to {
			continue
		}
		mixed := section.FromGroup < s.from || section.ToGroup > s.to
		err := section.Each(func(k, value []byte) error {
			typ.Zero(decoded)
			if err := s.key.Decode(k, decoded); err != nil {
				return fmt.Errorf("a stored key: %w", err)
			}
			if mixed {
				if group := keygroup.Of(key.Stable(decoded)); group < s.from || group >= s.to {
					return nil
				}
			}
			return f(decoded, value)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
