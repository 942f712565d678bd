package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Mirror is a map that one goroutine changes while any others read it. It is in no checkpoint. With a [Tier],
// it keeps only its latest changes in memory once it has outgrown its share.
type Mirror struct {
	key     *table.Key
	value   *raw.Type
	fresh   clone.Func
	measure func(raw.Slice) int64
	goneAt  uintptr // the flag of a deletion, after an entry's value

	tier        *Tier // nil if all stays in memory
	coders      coders
	size, limit int64

	mu      sync.RWMutex
	recent  *table.Map
	older   Rows // nil until the first flush
	discard func()
}

// NewMirror returns an empty mirror. It takes a quarter of what is left of the memory of tier, which may be nil.
func NewMirror(key *table.Key, value *raw.Type, tier *Tier) (_ *Mirror, err error) {
	entry := raw.StructOf(raw.Field{Name: "Value", Type: value}, raw.Field{Name: "Gone", Type: raw.TypeFor[bool]()})
	m := &Mirror{
		key: key, value: value, fresh: clone.Mutable(value), measure: clone.Size(raw.PairOf(key.Type, entry)),
		goneAt: entry.Field("Gone").Offset, tier: tier, recent: table.NewMap(key, entry),
	}
	if tier != nil {
		m.limit = tier.limit / 4
		tier.limit -= m.limit
		m.coders, err = Spec{Key: key, Value: value}.coders()
	}
	return m, err
}

func (m *Mirror) gone(i int) *bool { return raw.At[bool](m.recent.Value(i).Add(m.goneAt)) }

// Get copies the value of a key to into, which is zero, and reports whether there is one. If the disk fails
// it reports false and ends the job.
func (m *Mirror) Get(key, into raw.Ref) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	i := m.recent.Find(key)
	switch {
	case i >= 0 && !*m.gone(i):
		m.value.Move(into, m.recent.Value(i))
		m.fresh.One(into)
		return true
	case i >= 0 || m.older == nil:
		return false
	}
	found, err := m.read(key, into)
	if err != nil {
		m.tier.Logger.Error("a view cannot read its state", "error", err)
		m.tier.fail(err)
	}
	return found && err == nil
}

func (m *Mirror) rowKey(dst []byte, key raw.Ref) ([]byte, error) {
	return m.coders.key.AppendOne(binary.BigEndian.AppendUint64(dst, m.key.Stable(key)), key)
}

func (m *Mirror) read(key, into raw.Ref) (found bool, err error) {
	row, err := m.rowKey(nil, key)
	if err != nil {
		return false, err
	}
	err = m.older.Read(row, append(bytes.Clone(row), 0), func(rows Cursor) error {
		found = rows.SeekGE(row)
		if !found {
			return nil
		}
		return m.coders.value.Decode(rows.Value(), into)
	})
	return found, err
}

// Change calls f, which sets values that nothing else refers to, or deletes keys by a nil value. Readers see
// all of that or none.
func (m *Mirror) Change(f func(set func(key, value raw.Ref))) {
	m.mu.Lock()
	f(m.set)
	if slots := m.recent.Slots(); slots >= minSlots && m.recent.Len() < slots/4 {
		m.recent.Compact()
	}
	m.mu.Unlock()
	if m.tier == nil || m.size <= m.limit {
		return
	}
	if err := m.flush(); err != nil {
		m.tier.fail(err)
	}
}

func (m *Mirror) set(key, value raw.Ref) {
	i, added := m.recent.Insert(key)
	if !added {
		m.size -= m.sizeOf(i)
	}
	switch {
	case !value.IsNil():
		m.value.Move(m.recent.Value(i), value)
	case m.older == nil:
		m.recent.Delete(i)
		return
	}
	*m.gone(i) = value.IsNil()
	m.size += m.sizeOf(i)
}

func (m *Mirror) sizeOf(i int) int64 {
	if m.tier == nil {
		return 0
	}
	return m.measure(raw.Slice{Data: m.recent.Key(i), Len: 1, Cap: 1}) + indexBytes
}

// flush moves the recent changes to the disk. Readers find them in memory until they are there.
func (m *Mirror) flush() (err error) {
	older, discard := m.older, m.discard
	if older == nil {
		older, discard, err = m.tier.store.Scratch()
	}
	if err != nil {
		return err
	}
	var rows rowBuffer
	var key, value []byte
	for i := range m.recent.All() {
		var keyErr, valueErr error
		key, keyErr = m.rowKey(key[:0], m.recent.Key(i))
		value = value[:0]
		if !*m.gone(i) {
			value, valueErr = m.coders.value.AppendOne(value, m.recent.Value(i))
		}
		if err := errors.Join(keyErr, valueErr); err != nil {
			return err
		}
		rows.add(key, nil, nil, value)
	}
	if err := rows.writeTo(older, nil); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent.Reset()
	m.older, m.discard, m.size = older, discard, 0
	return nil
}

// Discard frees the mirror's place on disk. It must have no readers.
func (m *Mirror) Discard() {
	if m.discard != nil {
		m.discard()
	}
}
