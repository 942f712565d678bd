package state

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/journal"
)

// maxSection keeps sections far below the format's limit, and their buffers cheap to grow.
const maxSection = 1 << 20

// writer gathers the entries of some key groups into sections. It keeps the first error, and then does nothing.
type writer struct {
	coders
	from, to             int
	sections             []journal.Section
	keyBytes, valueBytes []byte
	err                  error
}

// put adds an entry, which is a deletion if value is nil.
func (w *writer) put(key, value raw.Ref) {
	if w.err == nil {
		w.keyBytes, w.err = w.key.AppendOne(w.keyBytes[:0], key)
	}
	if w.err == nil && !value.IsNil() {
		w.valueBytes, w.err = w.value.AppendOne(w.valueBytes[:0], value)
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
	s.Entries++
	if value.IsNil() {
		s.Data = journal.AppendDeletion(s.Data, w.keyBytes)
	} else {
		s.Data = journal.AppendEntry(s.Data, w.keyBytes, w.valueBytes)
	}
}

// deleteAll adds a deletion for each of keys.
func (w *writer) deleteAll(keys raw.Column) {
	for i := range keys.Len {
		w.put(keys.At(i), raw.Ref{})
	}
}
