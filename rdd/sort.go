package rdd

import (
	"cmp"

	"github.com/millrace/millrace/internal/engine"
)

// Order is the direction of a sort.
type Order bool

// The directions.
const (
	Ascending  Order = false
	Descending Order = true
)

// SortFunc sorts by a function like that of slices.SortFunc. Equal records keep their order.
// Taking or printing the first few of a sorted RDD does not sort the rest.
func (r *RDD[T]) SortFunc(compare func(a, b T) int) *RDD[T] {
	return wrap[T](engine.Sort(engine.NewOp("Sort"), data(r), engine.NewComparer(compare)))
}

// SortBy sorts by what key returns for each record.
func SortBy[T any, K cmp.Ordered](r *RDD[T], key func(T) K, order Order) *RDD[T] {
	if order == Descending {
		return r.SortFunc(func(a, b T) int { return cmp.Compare(key(b), key(a)) })
	}
	return r.SortFunc(func(a, b T) int { return cmp.Compare(key(a), key(b)) })
}

// SortByKey sorts pairs by their keys.
func SortByKey[K cmp.Ordered, V any](r *RDD[Pair[K, V]], order Order) *RDD[Pair[K, V]] {
	return SortBy(r, func(p Pair[K, V]) K { return p.Key }, order)
}
