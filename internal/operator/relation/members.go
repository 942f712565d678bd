package relation

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Member is the key of something within a group.
type Member[G, M comparable] struct {
	_      struct{} `cbor:",toarray"`
	Group  G
	Member M
}

// Grouping describes groups of a table's keys.
type Grouping struct {
	Keyer
	// Slot is the key of a Member[G, int], and Place that of a Member[G, K].
	Slot, Place *table.Key
}

// tables declares the tables of the groups' members, which are of a type that begins with their key.
func (g Grouping) tables(member *raw.Type) []state.Spec {
	// All entries of a group belong to its key group. A group lies at the start of a Member.
	g.Slot.Stable, g.Place.Stable = g.Key.Stable, g.Key.Stable
	return []state.Spec{
		{Name: "group sizes", Key: g.Key, Value: raw.TypeFor[int]()},
		{Name: "members", Key: g.Slot, Value: member},
		{Name: "places", Key: g.Place, Value: raw.TypeFor[int]()},
	}
}

// members is one partition of the groups. Each group is an array whose slots are stored one by one, so a
// change costs the same in a large group as in a small one. With an order, the array is a binary heap.
//
// Invariant: a group of size n has the slots 0 to n-1, and places has the slot of each of its members.
type members struct {
	sizes, slots, places *state.Part
	group                *table.Key
	member               *raw.Type
	before               func(a, b raw.Ref) bool // nil if the members have no order

	slotKey, placeKey raw.Ref // of the group that is being worked on
	slotType          *raw.Type
	slot, place       raw.Field // the second fields of those keys
	moving, shifted   raw.Ref   // scratch space for members
}

func (g Grouping) open(c *graph.Context, p int, member *raw.Type, before func(a, b raw.Ref) bool) *members {
	part := func(name string) *state.Part { return c.Tables[name].(*state.Keyed).Part(p) }
	return &members{
		sizes: part("group sizes"), slots: part("members"), places: part("places"), group: g.Key, member: member, before: before,
		slotKey: g.Slot.New(), placeKey: g.Place.New(), slotType: g.Slot.Type, slot: g.Slot.Field("Member"), place: g.Place.Field("Member"),
		moving: member.New(), shifted: member.New(),
	}
}

// enter turns to a group, and returns its size.
func (m *members) enter(group raw.Ref) int {
	m.group.Move(m.slotKey, group)
	m.group.Move(m.placeKey, group)
	i := m.sizes.Find(group)
	if i < 0 {
		return 0
	}
	return *raw.At[int](m.sizes.Value(i))
}

func (m *members) resize(size int) {
	i, _ := m.sizes.Insert(m.slotKey)
	if size == 0 {
		m.sizes.Delete(i)
	} else {
		*raw.At[int](m.sizes.Edit(i)) = size
	}
}

func (m *members) keyOfSlot(slot int) raw.Ref {
	*raw.At[int](m.slot.In(m.slotKey)) = slot
	return m.slotKey
}

func (m *members) keyOfPlace(key raw.Ref) raw.Ref {
	m.place.Move(m.place.In(m.placeKey), key)
	return m.placeKey
}

// copyOut copies the member in a slot to the space at to, and returns that.
func (m *members) copyOut(to raw.Ref, slot int) raw.Ref {
	m.member.Move(to, m.slots.Value(m.slots.Find(m.keyOfSlot(slot))))
	return to
}

func (m *members) put(slot int, member raw.Ref) {
	i, _ := m.slots.Insert(m.keyOfSlot(slot))
	m.member.Move(m.slots.Edit(i), member)
	i, _ = m.places.Insert(m.keyOfPlace(member))
	*raw.At[int](m.places.Edit(i)) = slot
}

// add gives a group a member that it does not have, and which must pin no block.
func (m *members) add(group, member raw.Ref) {
	size := m.enter(group) + 1
	m.resize(size)
	m.member.Move(m.moving, member)
	m.fill(size-1, size)
}

// remove takes the member with a key out of a group, and reports whether it was there.
func (m *members) remove(group, key raw.Ref) bool {
	last := m.enter(group) - 1
	i := m.places.Find(m.keyOfPlace(key))
	if i < 0 {
		return false
	}
	slot := *raw.At[int](m.places.Value(i))
	m.places.Delete(i)
	m.copyOut(m.moving, last)
	m.slots.Delete(m.slots.Find(m.keyOfSlot(last)))
	m.resize(last)
	if slot != last {
		m.fill(slot, last)
	}
	return true
}

// takeFirst moves a group's first member to the space at to, and reports whether it had one.
func (m *members) takeFirst(group, to raw.Ref) bool {
	return m.enter(group) > 0 && m.remove(group, m.copyOut(to, 0))
}

// fill puts m.moving into a free slot, or as far up or down the heap from there as its order asks.
func (m *members) fill(slot, size int) {
	for m.before != nil && slot > 0 && m.before(m.moving, m.copyOut(m.shifted, (slot-1)/2)) {
		m.put(slot, m.shifted)
		slot = (slot - 1) / 2
	}
	for m.before != nil && 2*slot+1 < size {
		child := 2*slot + 1
		m.copyOut(m.shifted, child)
		if child+1 < size && m.before(m.slots.Value(m.slots.Find(m.keyOfSlot(child+1))), m.shifted) {
			child++
			m.copyOut(m.shifted, child)
		}
		if !m.before(m.shifted, m.moving) {
			break
		}
		m.put(slot, m.shifted)
		slot = child
	}
	m.put(slot, m.moving)
}

// each calls f with every member of a group. f must not change the group.
func (m *members) each(group raw.Ref, f func(member raw.Ref)) {
	var keys raw.Slice
	for slot := range m.enter(group) {
		m.slotType.Move(m.slotType.Push(&keys), m.keyOfSlot(slot))
	}
	for _, i := range m.slots.FindAll(m.slotType.Column(keys, 0), nil) {
		f(m.slots.Value(int(i)))
	}
}
