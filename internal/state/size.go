package state

// Size returns how many of the user's keys or records t holds on this node. A [Shared] has none: it
// is for an operator's own notes, such as positions and flags.
func Size(t Table) int {
	if _, notes := t.(interface{ holdsNotes() }); notes {
		return 0
	}
	return t.Len()
}

func (*Shared[K, V]) holdsNotes() {}
