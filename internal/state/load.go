package state

import (
	"fmt"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/journal"
)

// loadChunk is how many keys a restore inserts at a time, so that their cache misses overlap.
const loadChunk = 256

// load applies the entries whose key groups lie in [from, to).
func (p *Part[K, V]) load(sections []journal.Section, from, to int) error {
	if len(sections) == 0 {
		return nil // without a checkpoint, the types need not be storable
	}
	c, err := newEntryCodec[K, V]()
	if err != nil {
		return err
	}
	var ours []journal.Section
	entries := 0
	for _, s := range sections {
		if shared := min(s.ToGroup, to) - max(s.FromGroup, from); shared > 0 {
			ours, entries = append(ours, s), entries+int(int64(s.Entries)*int64(shared)/int64(s.ToGroup-s.FromGroup))
		}
	}
	p.entries.Grow(entries)
	l := &loader[K, V]{entryCodec: c, part: p}
	for _, s := range ours {
		if err := l.section(s, from, to); err != nil {
			return err
		}
	}
	return l.flush()
}

// loader applies stored entries to a partition, in order.
type loader[K comparable, V any] struct {
	entryCodec[K, V]
	part    *Part[K, V]
	waiting []engine.Pair[K, []byte] // keys with their stored values
	indexes []int32
}

func (l *loader[K, V]) section(s journal.Section, from, to int) error {
	group, _ := keygroup.For[K]() // Schema has checked it
	mixed := s.FromGroup < from || s.ToGroup > to
	var key K
	return s.Each(func(k, value []byte) error {
		key = *new(K)
		if err := l.key.Decode(k, &key); err != nil {
			return fmt.Errorf("a stored key: %w", err)
		}
		if mixed {
			if g := group(key); g < from || g >= to {
				return nil
			}
		}
		if value == nil {
			return l.delete(key)
		}
		if l.waiting = append(l.waiting, engine.Pair[K, []byte]{Key: key, Value: value}); len(l.waiting) < loadChunk {
			return nil
		}
		return l.flush()
	})
}

func (l *loader[K, V]) delete(key K) error {
	if err := l.flush(); err != nil {
		return err
	}
	if i := l.part.Find(key); i >= 0 {
		l.part.entries.Delete(i)
	}
	return nil
}

func (l *loader[K, V]) flush() error {
	if len(l.waiting) == 0 {
		return nil
	}
	l.indexes = InsertAll(l.part, l.waiting, l.indexes[:0])
	for n, i := range l.indexes {
		e := &l.part.entries.At(int(i)).Value
		*e = slot[V]{stored: true}
		if err := l.value.Decode(l.waiting[n].Value, &e.value); err != nil {
			return err
		}
	}
	l.waiting = l.waiting[:0]
	return nil
}
