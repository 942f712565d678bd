package state

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
)

// An item that belongs far from the end of its key's list would move all that follow it. So such items
// are gathered behind the list, and a batch merges them into it in one pass.

// nearEnd is the most items that Append moves to make room for one.
const nearEnd = 16

// disorder is the keys of a partition whose lists end in items that are not in their places yet.
type disorder struct {
	keys    []int       // in the order in which they got one
	ordered map[int]int // by key: how many of its items are in order
}

// InOrder reports whether the items of key i are in order of time, so that they may be read.
func (p *SeriesPart) InOrder(i int) bool {
	if len(p.disorder.keys) == 0 {
		return true
	}
	_, waits := p.disorder.ordered[i]
	return !waits
}

// Append is Add at a cost that does not depend on the time. Unless the key is InOrder afterwards, its
// items may only be appended to until Arrange, which must be called before the batch ends.
func (p *SeriesPart) Append(i int, at int64) raw.Ref {
	items := p.Items(i)
	n := items.Len()
	if p.InOrder(i) {
		if n <= nearEnd || items.At(n-1-nearEnd) <= at {
			return p.Add(i, at)
		}
		if p.disorder.ordered == nil {
			p.disorder.ordered = map[int]int{}
		}
		p.disorder.keys, p.disorder.ordered[i] = append(p.disorder.keys, i), n
	}
	p.insert(i, n, itemHead{at: at})
	return p.Edit(i, n)
}

// Arrange puts the items that were appended where Add would have put them. For each key that was not
// in order it calls placed, if that is not nil, with a range of indexes that holds all those items.
func (p *SeriesPart) Arrange(placed func(i, from, to int)) {
	waiting := p.disorder
	p.disorder = disorder{}
	for _, i := range waiting.keys {
		from, to := p.arrange(i, waiting.ordered[i])
		if placed != nil {
			placed(i, from, to)
		}
	}
}

// arrange merges the items of key i that follow the first n into those, from the back.
func (p *SeriesPart) arrange(i, n int) (from, to int) {
	type appended struct {
		at    int64
		index int
	}
	list, items := *p.list(i), p.Items(i)
	tail, order := p.item.Clone(p.item.Cut(list, n, list.Len)), make([]appended, list.Len-n)
	for k := range order {
		order[k] = appended{items.At(n + k), k}
	}
	slices.SortFunc(order, func(a, b appended) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.index, b.index)) })
	places := make([]int, len(order))
	for k, item := range slices.Backward(order) {
		j := items.Cut(0, n).Search(item.at + 1)
		p.shift(list, j, n, k+1)
		n, places[k] = j, j+k
		p.item.Move(p.item.At(list, places[k]), p.item.At(tail, item.index))
	}
	for _, j := range places {
		if j > 0 && items.At(j-1) == items.At(j) {
			items.head(j).ordinal = items.head(j-1).ordinal + 1
		}
	}
	return places[0], places[len(places)-1] + 1
}

// RemoveEach removes the items of key i at indexes, which rise, in one pass. The key stays.
func (p *SeriesPart) RemoveEach(i int, indexes []int) {
	for _, j := range indexes {
		p.forget(i, j, j+1)
	}
	p.dropEach(i, indexes)
}

func (p *SeriesPart) dropEach(i int, indexes []int) {
	list := *p.list(i)
	for k, j := range indexes {
		next := list.Len
		if k+1 < len(indexes) {
			next = indexes[k+1]
		}
		p.shift(list, j+1, next, -k-1)
	}
	p.drop(i, list.Len-len(indexes), list.Len)
}

// shift copies the items from one index up to another so many places on.
func (p *SeriesPart) shift(list raw.Slice, from, to, by int) {
	if from == to {
		return
	}
	slice := p.item.SliceOf().Go
	dst, src := p.item.Cut(list, from+by, to+by), p.item.Cut(list, from, to)
	reflect.Copy(raw.RefOf(&dst).Value(slice), raw.RefOf(&src).Value(slice))
}
