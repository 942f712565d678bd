package aggregate

import (
	"cmp"
	"slices"
)

// Top keeps the items with the highest scores. An item is a name or a number, such as an id. Among equal
// scores the lesser item wins, and an item that is added twice may be listed twice.
type Top[T, S cmp.Ordered] struct {
	Best []Scored[T, S] `json:"best"` // the highest score first
	N    int            `json:"-"`    // how many are kept
}

// Scored is an item of a [Top].
type Scored[T, S cmp.Ordered] struct {
	Item  T `json:"item"`
	Score S `json:"score"`
}

// Add takes in an item, and keeps the best n. Give the same n each time.
func (t *Top[T, S]) Add(n int, item T, score S) {
	t.N = max(t.N, n)
	added := Scored[T, S]{item, score}
	place, _ := slices.BinarySearchFunc(t.Best, added, func(a, b Scored[T, S]) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Item, b.Item))
	})
	if place < t.N {
		t.Best = slices.Insert(t.Best[:min(len(t.Best), t.N-1)], place, added)
	}
}

// Merge takes in the items of other.
func (t *Top[T, S]) Merge(other *Top[T, S]) {
	for _, best := range other.Best {
		t.Add(other.N, best.Item, best.Score)
	}
}
