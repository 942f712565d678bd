package amend

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
)

// State is an operator's tables, as people read and change them: in JSON.
type State struct {
	editor *Editor
	op     *journal.Operator
	tables []typedTable
}

type typedTable struct {
	*journal.Table
	key, value codec.Stored
}

// State returns the state of an operator.
func (e *Editor) State(operator string) (*State, error) {
	op, err := e.Operator(operator)
	if err != nil {
		return nil, err
	}
	s := &State{editor: e, op: op}
	for i, t := range op.Tables {
		if t.Key == "" { // it holds a type, and no entries
			continue
		}
		key, keyErr := codec.ParseStored(t.Key)
		value, valueErr := codec.ParseStored(t.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, err
		}
		s.tables = append(s.tables, typedTable{&op.Tables[i], key, value})
	}
	if len(s.tables) == 0 {
		return nil, fmt.Errorf("%q keeps no state", operator)
	}
	return s, nil
}

// line returns an entry as a line of a dump.
func (t typedTable) line(entry Entry) ([]byte, error) {
	name, _ := json.Marshal(t.Name) // any string can be written
	key, keyErr := t.key.ToJSON(entry.Key)
	value, valueErr := t.value.ToJSON(entry.Value)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, fmt.Errorf("an entry in table %s: %w", name, err)
	}
	return fmt.Appendf(nil, `{"table":%s,"key":%s,"value":%s}`+"\n", name, key, value), nil
}

// parseKey takes a key's JSON or, if it is a string, that string by itself.
func parseKey(typ codec.Stored, text string) ([]byte, error) {
	if (typ.Schema() == "string" || typ.Schema() == "Addr") && !strings.HasPrefix(text, `"`) && !strings.HasPrefix(text, `{"$cbor"`) {
		quoted, _ := json.Marshal(text) // any string can be written
		text = string(quoted)
	}
	key, err := typ.FromJSON([]byte(text), true)
	if err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	return key, nil
}

// userKey returns the type of the key that a table's entries belong to, and whether each key has a list of them.
func (t typedTable) userKey() (typ codec.Stored, listed bool) {
	typ, listed = t.key.Head("Key")
	if !listed {
		return t.key, false
	}
	return typ, true
}

// notesTables have an operator's own notes, under keys that only look like the user's.
var notesTables = []string{"flags", "closed", "birth", "wait"}

// byKey returns the tables that hold something for each of the user's keys.
func (s *State) byKey() (tables []typedTable, _ error) {
	first, _ := s.tables[0].userKey()
	for _, t := range s.tables {
		switch key, _ := t.userKey(); {
		case slices.Contains(notesTables, t.Name):
		case t.Key == paneKey || key.Schema() != first.Schema():
			return nil, fmt.Errorf("%q does not store its %s by key, so one key cannot be taken by itself; use dump and load", s.op.Name, t.Name)
		default:
			tables = append(tables, t)
		}
	}
	return tables, nil
}

// paneKey is the schema of the keys of a window over batch time.
const paneKey = "{Time int64; Part int}"

// eachOfKey calls f with each entry that the operator has for a key. It fails if there is none.
func (s *State) eachOfKey(ctx context.Context, text string, f func(typedTable, Entry) error) error {
	tables, err := s.byKey()
	if err != nil {
		return err
	}
	found := false
	for _, t := range tables {
		typ, listed := t.userKey()
		want, err := parseKey(typ, text)
		if err != nil {
			return err
		}
		matches := func(key []byte) bool {
			if listed {
				key, _ = codec.HeadOf(key) // an unreadable key is not the one
			}
			return bytes.Equal(key, want)
		}
		err = s.editor.Entries(ctx, t.ID, matches, func(entry Entry) error {
			found = true
			return f(t, entry)
		})
		if err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("%q has nothing for the key %s", s.op.Name, text)
	}
	return nil
}

// Get returns the lines that a dump has for a key.
func (s *State) Get(ctx context.Context, key string) (lines []byte, _ error) {
	err := s.eachOfKey(ctx, key, func(t typedTable, entry Entry) error {
		line, err := t.line(entry)
		lines = append(lines, line...)
		return err
	})
	return lines, err
}

// Remove removes all that the operator has for a key.
func (s *State) Remove(ctx context.Context, key string) error {
	if err := s.checkChangeable(); err != nil {
		return err
	}
	return s.eachOfKey(ctx, key, func(t typedTable, entry Entry) error {
		s.note("removed", t, entry)
		entry.Value = nil
		return s.editor.Set(ctx, t.ID, entry)
	})
}

// note keeps an entry in the editor's notes, from which it can be put back.
func (s *State) note(verb string, t typedTable, entry Entry) {
	line, err := t.line(entry)
	if err != nil {
		line = []byte(err.Error())
	}
	s.editor.notef("%s %s", verb, bytes.TrimSpace(line))
}

// checkChangeable refuses to change positions that the log would overrule.
func (s *State) checkChangeable() error {
	if pending := (&graph.Plan{Batches: s.editor.Batches, Unallocated: s.editor.Unallocated}).Pending(s.op.Name); len(pending) > 0 {
		return fmt.Errorf("%q has logged input that is past its stored positions; use `millrace move`, or let the job stop cleanly first", s.op.Name)
	}
	return nil
}

// Put sets an entry of a table, which is by default the operator's first. The key is as a dump has it. If the value is
// an object, the outermost fields that it lacks stay as they are.
func (s *State) Put(ctx context.Context, table, keyText, valueText string) error {
	t, err := s.table(table)
	if err != nil {
		return err
	}
	if _, err := s.byKey(); err != nil {
		return err
	}
	if err := s.checkChangeable(); err != nil {
		return err
	}
	key, err := parseKey(t.key, keyText)
	if err != nil {
		return err
	}
	entry := Entry{Key: key}
	replaced := func(stored []byte) bool { return bytes.Equal(stored, key) || t.isAmendment(stored, key) }
	err = s.editor.Entries(ctx, t.ID, replaced, func(old Entry) error {
		s.note("replaced", t, old)
		if bytes.Equal(old.Key, key) {
			entry = old
			return nil
		}
		old.Value = nil
		return s.editor.Set(ctx, t.ID, old)
	})
	if err != nil {
		return err
	}
	if entry.Value == nil && t.Table != s.tables[0].Table {
		return fmt.Errorf("the %s has no entry %s, and only the operator can add one there, as other entries may have to refer to it", t.Name, keyText)
	}
	entry.Value, err = s.complete(t, entry.Value, []byte(valueText))
	if err != nil {
		return fmt.Errorf("the value: %w", err)
	}
	s.note("stored", t, entry)
	return s.editor.Set(ctx, t.ID, entry)
}

// isAmendment reports whether stored is the key of a part that a restore would merge into the item with the given key.
// Such a part has the item's key and time, and a number from 1<<30 on where the item has 0.
func (t typedTable) isAmendment(stored, item []byte) bool {
	const fourBytes = 0x1a // the head of such a number
	keyAndTime, first := bytes.CutSuffix(item, []byte{0})
	number, same := bytes.CutPrefix(stored, keyAndTime)
	return strings.HasSuffix(t.Key, "; At int64; Seq int32)") && first && same && len(number) == 5 && number[0] == fourBytes && number[1] >= 1<<6
}

// complete returns the stored form of a value, with the fields that it lacks taken from old, which may be nil.
func (s *State) complete(t typedTable, old, text []byte) ([]byte, error) {
	if _, err := t.value.FromJSON(text, false); err != nil {
		return nil, err
	}
	if !strings.HasPrefix(t.Value, "{") {
		return t.value.FromJSON(text, false)
	}
	fields := map[string]json.RawMessage{}
	switch m := s.editor.Manifest; {
	case old != nil:
		before, err := t.value.ToJSON(old)
		if err := errors.Join(err, json.Unmarshal(before, &fields)); err != nil {
			return nil, err
		}
	case t.value.HasField("Seen") && t.value.HasField("State"): // or the key would time out at once
		fields["Seen"] = fmt.Append(nil, int64(m.Time-m.Absent))
	case t.value.HasField("Exists") && t.value.HasField("State"):
		fields["Exists"] = []byte("true")
	}
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	merged, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return t.value.FromJSON(merged, false)
}

// table returns a table by its name, or for "" the first.
func (s *State) table(name string) (typedTable, error) {
	var names []string
	for _, t := range s.tables {
		if t.Name == name || name == "" {
			return t, nil
		}
		names = append(names, t.Name)
	}
	return typedTable{}, fmt.Errorf("%q has no table %q; it has %q", s.op.Name, name, names)
}
