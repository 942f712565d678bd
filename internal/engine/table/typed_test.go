package table

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/record"
)

// These give the tables their types back, so that the tests can pass plain keys, with ints for values.

func keysOf[K any](pairs []record.Pair[K, int]) raw.Column {
	return raw.TypeFor[record.Pair[K, int]]().Column(raw.Erase(pairs), 0)
}

type typedMap[K comparable] struct{ *Map }

func newMap[K comparable]() typedMap[K] { return typedMap[K]{NewMap(KeyFor[K](), raw.TypeFor[int]())} }

func (m typedMap[K]) at(i int) *record.Pair[K, int] { return raw.At[record.Pair[K, int]](m.Key(i)) }
func (m typedMap[K]) find(k K) int                  { return m.Find(raw.RefOf(&k)) }
func (m typedMap[K]) insert(k K) (int, bool)        { return m.Insert(raw.RefOf(&k)) }

type typedCombiner[K comparable] struct {
	*Combiner
	record  *raw.Type
	valueAt uintptr
}

func newCombiner[K comparable]() typedCombiner[K] {
	pair := raw.TypeFor[record.Pair[K, int]]()
	return typedCombiner[K]{NewCombiner(KeyFor[K](), raw.TypeFor[int]()), pair, pair.Field("Value").Offset}
}

func (c typedCombiner[K]) fold(pairs []record.Pair[K, int], f Folder) {
	c.Fold(c.record.Column(raw.Erase(pairs), 0), c.record.Column(raw.Erase(pairs), c.valueAt), f)
}

func (c typedCombiner[K]) drain() []record.Pair[K, int] {
	return raw.As[record.Pair[K, int]](c.Drain())
}

func reducing(f func(int, int) int) Folder { return NewFolder[int, int](nil, f) }
