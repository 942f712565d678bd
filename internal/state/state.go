// Package state holds what operators keep between batches, and turns its changes into the sections
// of a checkpoint.
//
// An operator declares a [Spec] for each of its tables. Each epoch opens fresh tables from those.
// Whatever a table yields in an order of its own does not depend on how it was filled, if the job has
// a checkpoint, so a replay sees what the first run saw.
package state

import (
	"context"
	"errors"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// Shape says how a table is laid out, and which type it has once it is open.
type Shape int

// The shapes.
const (
	KeyedShape  Shape = iota // a [*Keyed]
	SeriesShape              // a [*Series]
	SharedShape              // a [*Shared]
	NotesShape               // a [*Shared] that holds none of the user's keys or records, and has no size
	PanesShape               // a [*Panes]
	TypeShape                // no entries; it has an upgrade check the type of something stored elsewhere
)

// Spec declares a table. Its name and types are part of the stored format.
type Spec struct {
	Name  string
	Shape Shape
	Key   *table.Key // for panes, set only if they hold pairs that are partitioned by it
	Value *raw.Type
	// Timing describes the settings that the times on the table's agendas depend on. A node can restart from
	// its own disk only if they are as before, so without it a table that has agendas is loaded afresh.
	Timing string
	// Merge is what [SeriesPart.Merge] does. The items of a key must then have different times between batches.
	Merge func(item, other raw.Ref)
	// Timebound says that it is emptied when a source before its operator is moved, even if that keeps its other tables.
	Timebound bool
}

func (s Spec) partitioned() bool { return s.Shape == KeyedShape || s.Shape == SeriesShape }

// Place is where a table is open.
type Place struct {
	Op      *engine.Op
	Env     *engine.Env
	Durable bool  // the job has a checkpoint
	Tier    *Tier // nil if all state stays in memory
}

// Table is one part of an operator's state. Its methods are not called while a batch runs.
type Table interface {
	// Encode returns this node's changes since the last call, and the entries of one step of a rewrite.
	Encode(ctx context.Context, step messages.Rewrite) (Changes, error)
	// Tidy is called after each batch, and may give keys other indexes.
	Tidy()
	// Len returns how many of the user's keys or records it holds on this node.
	Len() int
}

// Changes is what tables have for a checkpoint.
type Changes struct {
	Sections []journal.Section
	// Changed is how many of their bytes are changes, and Live about how many all entries would take.
	Changed, Live int64
}

// Add adds the changes of another table or partition.
func (c *Changes) Add(more Changes) {
	c.Sections = append(c.Sections, more.Sections...)
	c.Changed += more.Changed
	c.Live += more.Live
}

// Open returns a table with this node's share of what is stored.
func (s Spec) Open(ctx context.Context, place Place, stored Stored) (Table, error) {
	var coders coders
	tracked := place.Durable || place.Tier != nil && s.partitioned()
	if tracked && s.Shape != TypeShape {
		var err error
		if coders, err = s.coders(); err != nil {
			return nil, err
		}
	}
	whole := source{ctx: ctx, coders: coders, Stored: stored, to: keygroup.Count}
	switch s.Shape {
	case KeyedShape:
		return openParts(ctx, s, place, coders, stored, func(out *writer) *Part { return newPart(s, out, tracked) })
	case SeriesShape:
		return openParts(ctx, s, place, coders, stored, func(out *writer) *SeriesPart { return newSeriesPart(s, out, tracked) })
	case SharedShape, NotesShape:
		return openShared(s, place, whole)
	case PanesShape:
		return openPanes(s, place, whole)
	}
	return noEntries{}, nil
}

// Schema describes the stored types, or says why they cannot be stored.
func (s Spec) Schema() (key, value string, err error) {
	if s.Shape == TypeShape {
		coder, err := codec.Of(s.Value)
		if err != nil {
			return "", "", err
		}
		return "", coder.Schema(), nil
	}
	c, err := s.coders()
	if err != nil {
		return "", "", err
	}
	return c.key.Schema(), c.value.Schema(), nil
}

// coders encode the entries of a table.
type coders struct{ key, value *codec.Coder }

func (s Spec) coders() (c coders, err error) {
	if s.Key != nil && s.Key.Err != nil {
		return c, s.Key.Err
	}
	key, value := raw.TypeFor[pieceKey](), s.Value.SliceOf()
	if s.Shape != PanesShape {
		key, value = s.Key.Type, s.Value
	}
	if s.Shape == SeriesShape {
		key = itemKeyOf(key)
	}
	var keyErr, valueErr error
	c.key, keyErr = codec.Of(key)
	c.value, valueErr = codec.Of(value)
	return c, errors.Join(keyErr, valueErr)
}

type noEntries struct{}

func (noEntries) Encode(context.Context, messages.Rewrite) (Changes, error) { return Changes{}, nil }
func (noEntries) Tidy()                                                     {}
func (noEntries) Len() int                                                  { return 0 }

// Decodes returns an error unless an entry, in its stored form, can be read into the table's types.
func (s Spec) Decodes(key, value []byte) error {
	c, err := s.coders()
	if err != nil {
		return err
	}
	return errors.Join(c.key.Check(key), c.value.Check(value))
}
