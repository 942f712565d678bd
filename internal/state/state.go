// Package state holds what operators keep between batches, and turns its changes into the sections
// of a checkpoint.
//
// There are three shapes: [Keyed] is dealt to partitions by key group, [Shared] is the same on every
// node, and [Panes] is a queue of immutable batches. Each is declared once, when the graph is built,
// and is emptied and loaded again at the start of every run.
package state

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/journal"
)

// Table is one named part of an operator's state. Its methods are not called while a batch runs.
type Table interface {
	// Schema describes the stored types, or says why they cannot be stored.
	Schema() (key, value string, err error)
	// Load replaces the contents by this node's share of sections, oldest first. Changes are
	// tracked from then on if durable is set.
	Load(ctx context.Context, op *engine.Op, env *engine.Env, durable bool, sections []journal.Section) error
	// Encode returns this node's changes since the last call, or with full all that it holds.
	Encode(ctx context.Context, op *engine.Op, full bool) ([]journal.Section, error)
	// Len returns the number of keys or records on this node.
	Len() int
}

// entryCodec encodes the entries of a table.
type entryCodec[K, V any] struct {
	key   *codec.Codec[K]
	value *codec.Codec[V]
}

func newEntryCodec[K, V any]() (c entryCodec[K, V], err error) {
	if c.key, err = codec.For[K](); err != nil {
		return c, err
	}
	c.value, err = codec.For[V]()
	return c, err
}

func schemaOf[K, V any]() (key, value string, err error) {
	c, err := newEntryCodec[K, V]()
	if err != nil {
		return "", "", err
	}
	return c.key.Schema(), c.value.Schema(), nil
}

// maxSection keeps sections far below the format's limit, and their buffers cheap to grow.
const maxSection = 1 << 20

// writer gathers entries into sections. It keeps the first error, and then does nothing.
type writer[K, V any] struct {
	entryCodec[K, V]
	from, to   int
	sections   []journal.Section
	key, value []byte
	err        error
}

func newWriter[K, V any](fromGroup, toGroup int) *writer[K, V] {
	c, err := newEntryCodec[K, V]()
	return &writer[K, V]{entryCodec: c, from: fromGroup, to: toGroup, err: err}
}

func newUngroupedWriter[K, V any]() *writer[K, V] { return newWriter[K, V](0, keygroup.Count) }

// put adds an entry, which is a deletion if value is nil.
func (w *writer[K, V]) put(key *K, value *V) {
	if w.err == nil {
		w.key, w.err = w.entryCodec.key.Append(w.key[:0], key)
	}
	if w.err == nil && value != nil {
		w.value, w.err = w.entryCodec.value.Append(w.value[:0], value)
	}
	if w.err != nil {
		return
	}
	if n := len(w.sections); n == 0 {
		w.sections = append(w.sections, journal.Section{FromGroup: w.from, ToGroup: w.to})
	} else if len(w.sections[n-1].Data) >= maxSection {
		w.sections = append(w.sections, journal.Section{FromGroup: w.from, ToGroup: w.to, Data: make([]byte, 0, maxSection+maxSection/16)})
	}
	s := &w.sections[len(w.sections)-1]
	if s.Entries++; value == nil {
		s.Data = journal.AppendDeletion(s.Data, w.key)
	} else {
		s.Data = journal.AppendEntry(s.Data, w.key, w.value)
	}
}

// read calls f with the decoded key of each entry of s, and with a function that decodes its value,
// or nil for a deletion.
func read[K, V any](s journal.Section, f func(key K, value func(*V) error) error) error {
	c, err := newEntryCodec[K, V]()
	if err != nil {
		return err
	}
	var key K
	var data []byte
	decode := func(v *V) error {
		*v = *new(V)
		return c.value.Decode(data, v)
	}
	return s.Each(func(k, v []byte) error {
		key, data = *new(K), v
		if err := c.key.Decode(k, &key); err != nil {
			return fmt.Errorf("a stored key: %w", err)
		}
		if v == nil {
			return f(key, nil)
		}
		return f(key, decode)
	})
}
