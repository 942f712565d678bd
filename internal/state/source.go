package state

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/journal"
)

// Stored is where a checkpoint has a table. Its zero value is an empty table.
type Stored struct {
	Chain *journal.Chain
	ID    uint32
	// Loaded is told, from many goroutines, of each further part of [Spec.Share] that has been loaded.
	Loaded func(bytes int64)
}

// Share returns about how many bytes of a stored table this node loads.
func (s Spec) Share(place Place, stored Stored) (bytes int64) {
	switch {
	case stored.Chain == nil:
		return 0
	case !s.partitioned():
		return stored.Chain.Bytes(stored.ID, 0, keygroup.Count)
	}
	env := place.Env
	for p, home := range env.Spread(env.Parts()) {
		if env.Here(home) {
			from, to := keygroup.Range(p, env.Parts())
			bytes += stored.Chain.Bytes(stored.ID, from, to)
		}
	}
	return bytes
}

// source is the stored entries of a table, of which a partition wants the key groups in [from, to).
type source struct {
	ctx context.Context
	coders
	Stored
	from, to int
	between  func() error // if set, it is called after each section
}

// each calls f, in order, with the partition's entries. The decoded key has type typ, and begins with the
// key that decides its group. It is valid during the call. The value of a deletion is nil.
func (s source) each(key *table.Key, typ *raw.Type, f func(decoded raw.Ref, key, value []byte) error) error {
	if s.Chain == nil {
		return nil
	}
	decoded := typ.New()
	return s.Chain.Read(s.ctx, s.ID, s.from, s.to, func(section journal.Section, share int64) error {
		defer s.Loaded(share)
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
			return f(decoded, k, value)
		})
		if err != nil || s.between == nil {
			return err
		}
		return s.between()
	})
}
