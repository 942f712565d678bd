package state

import (
	"bytes"
	"errors"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Pairs returns a copy of all keys and values, in the layout of record.Pair. If the disk fails it returns none
// and ends the job.
func (m *Mirror) Pairs() (pairs raw.Slice) {
	typ := raw.PairOf(m.key.Type, m.value)
	value := typ.Field("Value")
	m.mu.RLock()
	defer m.mu.RUnlock()
	for i := range m.recent.All() {
		if !*m.gone(i) {
			pair := typ.Push(&pairs)
			m.key.Move(pair, m.recent.Key(i))
			value.Move(value.In(pair), m.recent.Value(i))
			m.fresh.One(value.In(pair))
		}
	}
	if m.older == nil {
		return pairs
	}
	// A row's key is a hash and then CBOR, which never begins with 0xff.
	first, end := make([]byte, hashSize), bytes.Repeat([]byte{0xff}, hashSize+1)
	err := m.older.Read(first, end, func(rows Cursor) error {
		for more := rows.SeekGE(first); more; more = rows.Next() {
			pair := typ.Push(&pairs)
			err := errors.Join(m.coders.key.Decode(rows.Key()[hashSize:], pair), m.coders.value.Decode(rows.Value(), value.In(pair)))
			if err != nil {
				return err
			}
			if m.recent.Find(pair) >= 0 {
				typ.Zero(pair)
				pairs.Len--
			}
		}
		return nil
	})
	if err != nil {
		m.tier.Logger.Error("a view cannot read its state", "error", err)
		m.tier.fail(err)
		return raw.Slice{}
	}
	return pairs
}
