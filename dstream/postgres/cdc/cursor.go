package cdc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/dstream"
)

// ErrLost says that the job cannot go on from its checkpoint without missing changes: the slot is gone or
// has moved on, or a table has changed in a way that the server does not report. Drop the slot, and start
// with a new checkpoint.
var ErrLost = errors.New("the capture cannot go on from this checkpoint")

const startAfresh = "start afresh: drop the slot, and use a new checkpoint and empty outputs"

func lost(format string, args ...any) error {
	return dstream.Permanent(fmt.Errorf("%w: %s; %s", ErrLost, fmt.Sprintf(format, args...), startAfresh))
}

const (
	cursorVersion = 1
	// partition is the only one.
	partition = "wal"
)

// cursor is the source's position. Its fields' names are a stored format.
//
// Invariant: Row <= Rows, and LSN == Start while Row < Rows. The slot has confirmed no more than LSN.
type cursor struct {
	Version int
	System  string // tells the server from others
	Slot    string
	// The snapshot has all that committed up to Start. It was taken at Taken, in Unix microseconds.
	Start uint64
	Taken int64
	// Row of the snapshot's Rows have been read, and all transactions whose commit ends at or before LSN.
	Row, Rows int64
	LSN       uint64
	// Tables are as they were last seen. While Row < Rows they also give the order of the snapshot's columns.
	Tables []shape
}

// shape is what tells whether a table's rows may have changed with no word from the server.
type shape struct {
	Name    string // as the program gave it
	OID     uint32
	File    uint32 // changes when the table is rewritten or truncated
	Member  membership
	Columns []column // one for each field
	// Key names the columns under which a mirror files the rows. They are sorted.
	Key []string
}

// membership is a table's place in the publication.
type membership struct {
	Entry   uint32 // the OID of the table's entry, if it has one of its own
	Altered uint32 // the transaction that last changed the publication's options or owner
	Owner   uint32
}

type column struct {
	Name    string
	Number  int16
	Type    uint32 // for a domain, its base type
	Altered uint32 // the transaction that last changed anything about the column
	Default uint32 // the OID of its default, or 0
}

// fits returns an error unless the tables, as they are now, can be followed from c.
func (c cursor) fits(now []shape) error {
	for _, table := range now {
		at := slices.IndexFunc(c.Tables, func(s shape) bool { return s.OID == table.OID })
		if at < 0 {
			return lost("the table %s was not in the snapshot, since it is new to the program or was created again", table.Name)
		}
		if err := table.continues(c.Tables[at]); err != nil {
			return err
		}
	}
	return nil
}

func (s shape) continues(before shape) error {
	if s.Member.Entry != before.Member.Entry {
		return lost("the table %s was out of the publication for a time", s.Name)
	}
	if s.Member.Altered != before.Member.Altered && s.Member.Owner == before.Member.Owner {
		return lost("the publication's options were set, so it may have left out changes to the table %s for a time", s.Name)
	}
	if s.Key != nil && before.Key == nil {
		return lost("the mirror of the table %s is new to the program, and would lack the rows that were read before", s.Name)
	}
	if s.Key != nil && !slices.Equal(s.Key, before.Key) {
		return lost("the key of the table %s was %q and is now %q", s.Name, before.Key, s.Key)
	}
	for _, is := range s.Columns {
		at := slices.IndexFunc(before.Columns, func(was column) bool { return was.Name == is.Name })
		if at >= 0 && !is.continues(before.Columns[at], s.File != before.File) {
			return lost("the column %s of the table %s was replaced or converted, which may have changed every row", quote(is.Name), s.Name)
		}
	}
	return nil
}

// continues reports whether c still has the values that it had. ALTER COLUMN TYPE can compute new ones and keep
// the type. All that it then leaves in the catalog is a rewritten table, an altered column and a new default.
func (c column) continues(before column, rewritten bool) bool {
	sameDefault := c.Default != 0 && c.Default == before.Default
	converted := rewritten && c.Altered != before.Altered && !sameDefault
	return c.Number == before.Number && c.Type == before.Type && !converted
}

func (c cursor) checkVersion() error {
	if c.Version > cursorVersion {
		return dstream.Permanent(fmt.Errorf("%w: the position has version %d, and this release reads %d", dstream.ErrNewerFormat, c.Version, cursorVersion))
	}
	return nil
}

// pastSnapshot reports whether c is a position, and all of the snapshot comes before it.
func (c cursor) pastSnapshot() bool { return c.Version != 0 && c.Row == c.Rows }
