package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"log/slog"
	"slices"
)

// Disk is a node's own place for the state that does not fit in memory. Nothing in it is needed to recover.
type Disk interface {
	// Memory returns how many bytes the tables may take in memory between batches.
	Memory() int64
	// Open takes the place, and returns a store. That starts as the first of the kept copies that usable
	// accepts and that can be opened, whose name it returns, or else empty. The other copies are dropped.
	Open(logger *slog.Logger, usable func(name string, notes []byte) bool) (_ Store, copyName string, _ error)
}

// Rows is a sorted map of byte strings, safe for concurrent use. After one failure every call fails.
type Rows interface {
	// Write sets rows, whose keys rise. A nil value deletes its row.
	Write(rows iter.Seq2[[]byte, []byte]) error
	// Read calls f with a cursor over the rows from one key up to another.
	Read(from, to []byte, f func(Cursor) error) error
}

// Cursor moves over rows. Its key and value are valid until it moves. A failure looks like the end of the
// rows, and is returned by [Rows.Read].
type Cursor interface {
	SeekGE(key []byte) bool
	Next() bool
	Key() []byte
	Value() []byte
}

// Store is the rows of a node's tables.
type Store interface {
	Rows
	// Keep leaves a copy of the rows as they are, with notes, for a later [Disk.Open]. Drop removes one.
	Keep(name string, notes []byte) error
	Drop(name string) error
	// Scratch returns more rows, empty at first and in no copy. They can be read after Close, until discard.
	Scratch() (_ Rows, discard func(), _ error)
	// Size returns the bytes that the store takes on the disk, or the failure that has ended it.
	Size() (int64, error)
	Close() error
}

// The rows of a store are of two kinds. Integers are big-endian, so that they sort.
//
//	entry: | 0 | table (4) | hash of the key (8) | stored key |  ->  | n (1) | n times (8 each) | stored value |
//	hint:  | 1 | table (4) | group (2) | agenda (1) | time (8) | key |  ->  | 0 |
//
// The stored key and value are those of the checkpoint. A hint says that a key is due on an agenda, and an
// entry has the times of its key's hints. In a series those are in a row of their own, which has no value and
// whose stored key ends where those of the items go on with their times.
const (
	entryRow byte = iota
	hintRow

	rowPrefixSize = 5
	hashSize      = 8
	hintHeadSize  = 11

	// storeVersion rises when rows, notes or the operators' use of agendas change. Other copies are not used.
	storeVersion = 1
)

func rowPrefix(kind byte, table uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{kind}, table)
}

func appendTime(dst []byte, at int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(at)^1<<63)
}

func timeAt(data []byte) int64 { return int64(binary.BigEndian.Uint64(data) ^ 1<<63) }

// rowBuffer gathers rows of one kind and table in any order. Their keys leave out the prefix.
type rowBuffer struct {
	data []byte
	rows []bufferedRow
}

type bufferedRow struct {
	lead               uint64 // the key's first bytes
	start              int
	keySize, valueSize uint32 // a deletion has no value
}

// add adds the row whose key and value are each given in two parts.
func (b *rowBuffer) add(head, key, times, value []byte) {
	b.rows = append(b.rows, bufferedRow{binary.BigEndian.Uint64(head), len(b.data), uint32(len(head) + len(key)), uint32(len(times) + len(value))})
	b.data = append(append(append(append(b.data, head...), key...), times...), value...)
}

func (b *rowBuffer) key(r bufferedRow) []byte { return b.data[r.start:][:r.keySize] }

// sort puts the rows in the order of their keys, and then of their adding.
func (b *rowBuffer) sort() {
	slices.SortFunc(b.rows, func(x, y bufferedRow) int {
		if x.lead != y.lead {
			return cmp.Compare(x.lead, y.lead)
		}
		return cmp.Or(bytes.Compare(b.key(x), b.key(y)), cmp.Compare(x.start, y.start))
	})
}

func (b *rowBuffer) empty() { b.data, b.rows = emptied(b.data), emptied(b.rows) }

// writeTo writes the last row that was added for each key, and empties the buffer.
func (b *rowBuffer) writeTo(to Rows, prefix []byte) error {
	if len(b.rows) == 0 {
		return nil
	}
	defer b.empty()
	b.sort()
	return to.Write(func(yield func(key, value []byte) bool) {
		key := slices.Clone(prefix)
		for n, r := range b.rows {
			if n+1 < len(b.rows) && b.rows[n+1].lead == r.lead && bytes.Equal(b.key(b.rows[n+1]), b.key(r)) {
				continue
			}
			var value []byte
			if r.valueSize > 0 {
				value = b.data[r.start+int(r.keySize):][:r.valueSize]
			}
			key = append(key[:len(prefix)], b.key(r)...)
			if !yield(key, value) {
				return
			}
		}
	})
}
