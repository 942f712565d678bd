package state

import "github.com/millrace/millrace/internal/engine/raw"

// An item such as a set of users grows by small merges. So that a checkpoint need not store it whole each time,
// what is merged into it is stored as amendments: further items of its key and time, which a restore merges in
// again. Once they outweigh the item, it is stored whole and they are deleted.

const (
	// firstAmendment is the ordinal of an item's first amendment.
	firstAmendment = 1 << 30
	// minAmended is the weight of the lightest item that gets amendments.
	minAmended = 1 << 10
)

// amendedList is the entry of a key in a series whose items can have amendments.
type amendedList struct {
	_      raw.Slice // the items, which the series reads as if they were the whole entry
	byTime map[int64]*amendments
}

// amendments are those of one item, which then has the flag amended.
type amendments struct {
	saved   int
	weight  int64 // of the saved ones
	unsaved [][]byte
	bytes   int64 // of all
}

func (p *SeriesPart) amendmentsOf(i int, head *itemHead) *amendments {
	entry := raw.At[amendedList](p.entries.Value(i))
	if head.flags&amended == 0 {
		if entry.byTime == nil {
			entry.byTime = map[int64]*amendments{}
		}
		head.flags |= amended
		entry.byTime[head.at] = &amendments{}
	}
	return entry.byTime[head.at]
}

// Merge merges other into item j of key i with the Merge of the table's spec. Its cost in a checkpoint follows
// the size of other, and not that of the item.
func (p *SeriesPart) Merge(i, j int, other raw.Ref) {
	if p.amend(i, p.Items(i).head(j), other) {
		p.merge(p.Items(i).Value(j), other)
	} else {
		p.merge(p.Edit(i, j), other)
	}
}

// amend notes other as an amendment of an item, unless it is better to store the item whole.
func (p *SeriesPart) amend(i int, head *itemHead, other raw.Ref) bool {
	if !p.amends || head.flags&dirty != 0 || head.weight.bytes() < minAmended {
		return false
	}
	encoded, err := p.out.value.AppendOne(nil, other)
	a := p.amendmentsOf(i, head)
	a.bytes += int64(len(encoded))
	if err != nil || a.bytes > head.weight.bytes() { // storing the item reports the error
		return false
	}
	a.unsaved = append(a.unsaved, encoded)
	p.markDirty(i)
	return true
}

func (p *SeriesPart) saveAmendments(i int, head *itemHead, hash uint64) {
	a := p.amendmentsOf(i, head)
	for _, encoded := range a.unsaved {
		var own weight
		p.setStoredKey(p.spareKey, i, &itemHead{at: head.at, ordinal: firstAmendment + int32(a.saved)})
		p.out.encode(p.spareKey, raw.Ref{})
		p.out.putEncoded(hash, encoded, &own)
		p.putRow(hash, encoded)
		a.saved++
		a.weight += own.bytes()
	}
	a.unsaved = nil
}

// dropAmendments has the next checkpoint delete those of an item, if it has any.
func (p *SeriesPart) dropAmendments(i int, head *itemHead) {
	if head.flags&amended == 0 {
		return
	}
	a := p.amendmentsOf(i, head)
	for n := range int32(a.saved) {
		p.setStoredKey(p.storedKey.Push(&p.deleted), i, &itemHead{at: head.at, ordinal: firstAmendment + n})
	}
	p.out.live -= a.weight
	head.flags &^= amended
	delete(raw.At[amendedList](p.entries.Value(i)).byTime, head.at)
}

// fold merges the amendments that were loaded for key i, as items, into those that they belong to.
func (p *SeriesPart) fold(i int) {
	items, into, unsaved := p.Items(i), 0, false
	var folded []int
	for j := range items.Len() {
		head := items.head(j)
		if head.ordinal < firstAmendment {
			into = j
			continue
		}
		p.merge(items.Value(into), items.Value(j))
		a := p.amendmentsOf(i, items.head(into))
		a.saved++
		a.weight += head.weight.bytes()
		a.bytes = a.weight
		folded, unsaved = append(folded, j), unsaved || (head.flags|items.head(into).flags)&dirty != 0
	}
	if folded == nil {
		return
	}
	p.dropEach(i, folded)
	p.count += len(folded) // they were never counted
	for j := 0; unsaved && j < p.Items(i).Len(); j++ {
		p.Edit(i, j)
	}
}
