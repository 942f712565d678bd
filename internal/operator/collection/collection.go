// Package collection holds the maps and lists that an operator keeps for each key. Each entry is a key of its
// own in a table, so it is read, stored and expired singly.
package collection

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Spec is what a dstream.MapState and a dstream.ListState are.
type Spec struct {
	Name  string
	Key   *table.Key // nil for a list
	Value *raw.Type
	TTL   time.Duration // 0 for none
}

func (s *Spec) String() string {
	if s.Key == nil {
		return fmt.Sprintf("list %q", s.Name)
	}
	return fmt.Sprintf("map %q", s.Name)
}

// layout is how a collection lies in its two tables. One has the entries, each under its owner's key and its own.
// The other has a head for each owner that has any.
type layout struct {
	*Spec
	owner, inner *table.Key
	entryKey     *table.Key
	entry, head  *raw.Type

	innerKey                raw.Field // of entryKey
	written, previous, next raw.Field // of entry, which begins with the value; a list's has no links
	first, last             raw.Field // of head, which begins with the length; a list's has no last
}

var (
	positions = table.KeyFor[int64]()
	int64Type = raw.TypeFor[int64]()
)

func layOut(s *Spec, owner *table.Key) *layout {
	l := &layout{Spec: s, owner: owner, inner: s.Key}
	entry := []raw.Field{{Name: "Value", Type: s.Value}, {Name: "Written", Type: int64Type}}
	if s.Key == nil {
		l.inner = positions
	}
	head := []raw.Field{{Name: "Len", Type: int64Type}, {Name: "First", Type: l.inner.Type}}
	if s.Key != nil {
		entry = append(entry, raw.Field{Name: "Prev", Type: s.Key.Type}, raw.Field{Name: "Next", Type: s.Key.Type})
		head = append(head, raw.Field{Name: "Last", Type: s.Key.Type})
	}
	l.entryKey, l.entry, l.head = table.Within(owner, l.inner), raw.StructOf(entry...), raw.StructOf(head...)
	l.innerKey, l.written, l.first = l.entryKey.Field("Entry"), l.entry.Field("Written"), l.head.Field("First")
	if s.Key != nil {
		l.previous, l.next, l.last = l.entry.Field("Prev"), l.entry.Field("Next"), l.head.Field("Last")
	}
	return l
}

func (l *layout) headsName() string { return "lengths of " + l.String() }

// Set is the collections of one operator.
type Set []*layout

// Declare gives spec, whose state is by owner, the tables of some collections.
func Declare(spec *graph.Spec, owner *table.Key, all []*Spec) (set Set) {
	for _, s := range all {
		switch {
		case s == nil || s.Value == nil:
			spec.Faultf("a collection is nil or zero; make it with NewMapState or NewListState")
			continue
		case s.Name == "" || slices.ContainsFunc(set, func(l *layout) bool { return l.Name == s.Name }):
			spec.Faultf("the name of the %v is empty or taken; a checkpoint files each collection under a name of its own", s)
			continue
		case s.TTL != 0 && s.TTL < time.Millisecond:
			spec.Faultf("the %v has a time to live of %v; use 1ms or more, or 0 for none", s, s.TTL)
		case s.Key != nil && s.Key.Err != nil:
			spec.Faultf("the %v: %w", s, s.Key.Err)
		}
		l := layOut(s, owner)
		set = append(set, l)
		spec.Tables = append(spec.Tables,
			state.Spec{Name: l.String(), Key: l.entryKey, Value: l.entry, Timing: fmt.Sprint("time to live ", s.TTL)},
			state.Spec{Name: l.headsName(), Key: owner, Value: l.head})
	}
	return set
}

// Scope is what a dstream.Scope is: the collections of one partition, turned to one key.
type Scope struct {
	key   raw.Ref
	batch graph.Time
	now   int64 // in milliseconds of [graph.Moment.Listened]
	parts []*part
}

// Open returns the scope of partition p, or nil if the set is empty.
func (set Set) Open(c *graph.Context, p int) *Scope {
	if len(set) == 0 {
		return nil
	}
	s := &Scope{}
	for _, l := range set {
		own := &part{
			layout: l, scope: s, entries: c.Tables[l.String()].(*state.Keyed).Part(p), heads: c.Tables[l.headsName()].(*state.Keyed).Part(p),
			detach: clone.Value(l.Value), fresh: clone.Mutable(l.Value), wanted: l.entryKey.New(), links: l.entry.New(),
		}
		if l.TTL > 0 {
			own.expiries = own.entries.NewAgenda(own.expiry)
		}
		s.parts = append(s.parts, own)
	}
	return s
}

// Begin removes the entries that have outlived their time, the first time that it is called in a batch. The
// scope may be nil.
func (s *Scope) Begin(now *graph.Moment) {
	if s == nil || s.batch == now.Time {
		return
	}
	s.batch, s.now = now.Time, int64(now.Listened)
	for _, own := range s.parts {
		if own.expiries != nil && !now.Backlog { // the record that would renew an entry may be in the backlog
			own.expire()
		}
	}
}

// TurnTo makes key the owner of the collections. The scope may be nil.
func (s *Scope) TurnTo(key raw.Ref) {
	if s != nil {
		s.key = key
	}
}

func (s *Scope) partOf(spec *Spec) *part {
	for n := 0; s != nil && n < len(s.parts); n++ {
		if s.parts[n].Spec == spec {
			return s.parts[n]
		}
	}
	panic(fmt.Sprintf("the %v was not given to this operator; pass it to WithCollections", spec))
}

// part is one partition of one collection.
type part struct {
	*layout
	scope          *Scope
	entries, heads *state.Part
	expiries       *state.Agenda // nil without a time to live; an entry's time there may be early
	detach, fresh  clone.Func
	wanted, links  raw.Ref // scratch space: the key of an entry, and an entry
}

// keyOf returns the key of one of the owner's entries, until the next call.
func (p *part) keyOf(inner raw.Ref) raw.Ref {
	p.owner.Move(p.wanted, p.scope.key)
	p.inner.Move(p.innerKey.In(p.wanted), inner)
	return p.wanted
}

func (p *part) find(inner raw.Ref) int { return p.entries.Find(p.keyOf(inner)) }

func length(head raw.Ref) *int64 { return raw.At[int64](head) }

// Len returns how many entries the owner has in a collection.
func (s *Scope) Len(spec *Spec) int {
	heads := s.partOf(spec).heads
	if h := heads.Find(s.key); h >= 0 {
		return int(*length(heads.Value(h)))
	}
	return 0
}

// read copies the value of entry i.
func (p *part) read(i int, into raw.Ref) {
	p.Value.Move(into, p.entries.Value(i))
	p.fresh.One(into)
}

// write sets the value of entry i.
func (p *part) write(i int, value raw.Ref) {
	entry := p.entries.Edit(i)
	p.Value.Move(entry, value)
	p.detach.One(entry)
}

// renew begins the time to live of entry i.
func (p *part) renew(i int, added bool) {
	*raw.At[int64](p.written.In(p.entries.Edit(i))) = p.scope.now
	if added && p.expiries != nil {
		p.expiries.Set(i, p.expiry(i))
	}
}

// expiry returns the first time at which entry i is older than its time to live.
func (p *part) expiry(i int) int64 {
	return *raw.At[int64](p.written.In(p.entries.Value(i))) + p.TTL.Milliseconds() + 1
}

func (p *part) expire() {
	p.scope.key = p.owner.New()
	for i := range p.expiries.Due(p.scope.now) {
		if at := p.expiry(i); at > p.scope.now {
			p.expiries.Set(i, at)
			continue
		}
		p.owner.Move(p.scope.key, p.entries.Key(i))
		if p.Key != nil {
			p.unlink(i)
		} else { // the entries of a list that expire together are its first, in whatever order they come
			p.entries.Delete(i)
			p.shorten()
		}
	}
}
