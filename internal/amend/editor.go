// Package amend changes what a checkpoint holds, between two runs of its job: for an upgrade of the program, and
// for the repairs of the millrace command.
//
// Begin with [Edit]. Changes gather in memory and in state files that nothing refers to, and [Editor.Commit] makes
// them the checkpoint in one write. Until then a crash changes nothing.
package amend

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
)

const (
	// passBytes is about how much of a table is in memory at a time. A larger one is read in several passes.
	passBytes = 128 << 20
	// unwrittenBytes is how much new state gathers before it is written.
	unwrittenBytes = 16 << 20
)

// Editor is a checkpoint with the changes that have been made to it so far.
type Editor struct {
	journal.Revision
	// Notes say, in order and for people, what has been changed.
	Notes []string
	// Rehearsal has new state thrown away, so that nothing is written.
	Rehearsal bool

	store     storage.Storage
	recovered *journal.Recovered
	chain     *journal.Chain // nil until state is read

	sections []journal.Section // not yet written
	filling  map[sectionKey]int
	bytes    int // of sections
}

type sectionKey struct {
	table    uint32
	from, to int
}

// Entry is a key and its value, in their stored forms.
type Entry struct {
	Key, Value []byte // a nil value removes the key
	// from and to bound the key's group. They are zero if that is not known.
	from, to int
}

// Edit returns an editor of what was recovered from s, which must be a checkpoint.
func Edit(s storage.Storage, r *journal.Recovered) *Editor {
	return &Editor{Revision: r.Revision(), store: s, recovered: r, filling: map[sectionKey]int{}}
}

func (e *Editor) notef(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

// Operator returns the operator of a name, for the caller to read or change.
func (e *Editor) Operator(name string) (*journal.Operator, error) {
	var names []string
	for i, op := range e.Manifest.Operators {
		if op.Name == name {
			return &e.Manifest.Operators[i], nil
		}
		names = append(names, op.Name)
	}
	return nil, fmt.Errorf("%v has no operator %q; it has %q", e.store, name, names)
}

func (e *Editor) has(name string) bool {
	return slices.ContainsFunc(e.Manifest.Operators, func(op journal.Operator) bool { return op.Name == name })
}

func tableOf(op *journal.Operator, name string) *journal.Table {
	at := slices.IndexFunc(op.Tables, func(t journal.Table) bool { return t.Name == name })
	if at < 0 {
		return nil
	}
	return &op.Tables[at]
}

// Entries calls f with each entry of a table, as it was recovered, whose key is wanted. A nil wanted stands for all.
// The entries come in the order of their keys' bytes, unless the table is so large that it takes several passes.
func (e *Editor) Entries(ctx context.Context, table uint32, wanted func(key []byte) bool, f func(Entry) error) (err error) {
	if e.chain == nil {
		chain, err := journal.OpenChain(ctx, e.store, e.recovered.Manifest.Files)
		if err != nil {
			return err
		}
		e.chain = chain
	}
	passes := uint32(1)
	if wanted == nil {
		passes += uint32(e.chain.Bytes(table, 0, keygroup.Count) / passBytes)
	}
	for pass := range passes {
		live, err := e.read(ctx, table, func(key []byte) bool {
			return crc32.ChecksumIEEE(key)%passes == pass && (wanted == nil || wanted(key))
		})
		if err != nil {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(live)) {
			if err := f(live[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Editor) read(ctx context.Context, table uint32, wanted func(key []byte) bool) (map[string]Entry, error) {
	live := map[string]Entry{}
	return live, e.chain.Read(ctx, table, 0, keygroup.Count, func(s journal.Section, _ int64) error {
		return s.Each(func(key, value []byte) error {
			switch {
			case !wanted(key):
			case value == nil:
				delete(live, string(key))
			default:
				live[string(key)] = Entry{bytes.Clone(key), bytes.Clone(value), s.FromGroup, s.ToGroup}
			}
			return nil
		})
	})
}

// Set adds an entry to a table, or replaces or removes one. A key may be set only once.
func (e *Editor) Set(ctx context.Context, table uint32, entry Entry) error {
	key := sectionKey{table, entry.from, cmp.Or(entry.to, keygroup.Count)}
	at, open := e.filling[key]
	if !open || len(e.sections[at].Data) >= journal.MaxSection {
		at = len(e.sections)
		e.sections, e.filling[key] = append(e.sections, journal.Section{Table: table, FromGroup: key.from, ToGroup: key.to}), at
	}
	s := &e.sections[at]
	s.Entries++
	if entry.Value == nil {
		s.Data = journal.AppendDeletion(s.Data, entry.Key)
	} else {
		s.Data = journal.AppendEntry(s.Data, entry.Key, entry.Value)
	}
	e.bytes += len(entry.Key) + len(entry.Value)
	if e.bytes < unwrittenBytes {
		return nil
	}
	return e.flush(ctx)
}

// flush writes the new state, and adds its files to the manifest.
func (e *Editor) flush(ctx context.Context) error {
	sections := e.sections
	e.sections, e.bytes = nil, 0
	clear(e.filling)
	if e.Rehearsal {
		return nil
	}
	files, err := journal.WriteStateFiles(ctx, e.store, e.recovered.Epoch()+1, sections)
	e.Manifest.Files = append(e.Manifest.Files, files...)
	return err
}

// Empty gives a table a new id, under which nothing is stored yet, and returns the old one. The job's later
// checkpoints leave the old entries behind.
func (e *Editor) Empty(t *journal.Table) (old uint32) {
	old, t.ID = t.ID, e.Manifest.NextTable
	e.Manifest.NextTable++
	return old
}

// Commit makes the changes the checkpoint. It fails with [journal.ErrFenced] if anyone has written to that since it was
// recovered, and otherwise shuts out whoever would.
func (e *Editor) Commit(ctx context.Context) (*journal.Log, error) {
	if err := e.flush(ctx); err != nil {
		return nil, err
	}
	return e.recovered.Revise(ctx, e.Revision)
}
