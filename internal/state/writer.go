package state

import (
	"math"
	"math/bits"
	"slices"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/journal"
)

// bandBytes is about how much of a table's state the key groups of one section stand for. A small table has
// one section for each partition, and a large one a section for each key group.
const bandBytes = 256 << 10

// weight is the size of an entry's stored form, to two digits or so: the upper half of a float32.
type weight uint16

func weigh(key, value []byte) weight {
	return weight(math.Float32bits(float32(len(key)+len(value)+2)) >> 16)
}

func (w weight) bytes() int64 { return int64(math.Float32frombits(uint32(w) << 16)) }

// writer gathers entries of the key groups in [from, to) for a checkpoint. It keeps the first error, and then
// does nothing.
type writer struct {
	coders
	from, to int
	live     int64 // the weights of all stored entries
	changed  int64 // the bytes of the changes since the last checkpoint
	mute     bool  // it only weighs: no checkpoint needs the entries
	err      error

	entries              []byte
	spans                []span
	keyBytes, valueBytes []byte // of the entry that was encoded last
}

// span is one of a writer's entries.
type span struct {
	length uint32
	group  uint16
}

// encode sets keyBytes and valueBytes, and returns the latter or, for a nil value, nil.
func (w *writer) encode(key, value raw.Ref) []byte {
	if w.err == nil {
		w.keyBytes, w.err = w.key.AppendOne(w.keyBytes[:0], key)
	}
	if w.err != nil || value.IsNil() {
		return nil
	}
	w.valueBytes, w.err = w.value.AppendOne(w.valueBytes[:0], value)
	return w.valueBytes
}

// add adds an encoded entry, which is a deletion if value is nil, and returns its size.
func (w *writer) add(hash uint64, key, value []byte) int {
	if w.mute {
		return 0
	}
	start := len(w.entries)
	if cap(w.entries)-start < len(key)+len(value) {
		w.entries = slices.Grow(w.entries, start) // append alone would copy it five times over
	}
	if value == nil {
		w.entries = journal.AppendDeletion(w.entries, key)
	} else {
		w.entries = journal.AppendEntry(w.entries, key, value)
	}
	w.spans = append(w.spans, span{uint32(len(w.entries) - start), uint16(keygroup.Of(hash))})
	return len(w.entries) - start
}

// repeat adds an entry that has not changed. hash is that of the key which decides its group.
func (w *writer) repeat(hash uint64, key, value raw.Ref) int {
	encoded := w.encode(key, value)
	return w.add(hash, w.keyBytes, encoded)
}

// put adds an entry that has changed, and replaces its weight.
func (w *writer) put(hash uint64, key, value raw.Ref, of *weight) {
	w.putEncoded(hash, w.encode(key, value), of)
}

// putEncoded is put for the key that was encoded last.
func (w *writer) putEncoded(hash uint64, value []byte, of *weight) {
	w.changed += int64(w.add(hash, w.keyBytes, value))
	w.reweigh(of, w.keyBytes, value)
}

// delete adds a deletion.
func (w *writer) delete(hash uint64, key raw.Ref) { w.changed += int64(w.repeat(hash, key, raw.Ref{})) }

// reweigh replaces the weight of an entry by that of the given stored form, or by none if value is nil.
func (w *writer) reweigh(of *weight, key, value []byte) {
	w.live -= of.bytes()
	*of = 0
	if value != nil {
		*of = weigh(key, value)
	}
	w.live += of.bytes()
}

// changes returns what has been gathered, and begins afresh.
func (w *writer) changes() (Changes, error) {
	c := Changes{Sections: w.sections(), Changed: w.changed, Live: w.live}
	w.changed = 0
	return c, w.err
}

// sections takes the entries, dealt to bands of key groups. Those of a band keep their order.
func (w *writer) sections() (sections []journal.Section) {
	defer w.empty()
	if len(w.spans) == 0 || w.err != nil {
		return nil
	}
	groupsPerBand := int64(w.to-w.from) * bandBytes / max(w.live, 1)
	shift := bits.Len64(uint64(min(max(groupsPerBand, 1), keygroup.Count))) - 1
	var sizes [keygroup.Count]int
	for _, s := range w.spans {
		sizes[s.group>>shift] += int(s.length)
	}
	var filling [keygroup.Count]int // one more than the index of each band's latest section
	rest := w.entries
	for _, s := range w.spans {
		band := int(s.group >> shift)
		if filling[band] == 0 || len(sections[filling[band]-1].Data) >= journal.MaxSection {
			data := make([]byte, 0, min(sizes[band], journal.MaxSection+journal.MaxSection/16))
			sections = append(sections, journal.Section{FromGroup: max(band<<shift, w.from), ToGroup: min((band+1)<<shift, w.to), Data: data})
			filling[band] = len(sections)
		}
		section := &sections[filling[band]-1]
		section.Data, rest = append(section.Data, rest[:s.length]...), rest[s.length:]
		section.Entries++
		sizes[band] -= int(s.length)
	}
	return sections
}

func (w *writer) empty() {
	w.entries, w.spans, w.valueBytes = emptied(w.entries), emptied(w.spans), emptied(w.valueBytes)
}

// emptied returns s[:0], or nil if s has used little of a large array.
func emptied[T any](s []T) []T {
	if cap(s) > 4096 && len(s) < cap(s)/8 {
		return nil
	}
	return s[:0]
}
