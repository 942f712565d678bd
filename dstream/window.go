package dstream

import (
	"time"

	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/operator/window"
)

// Window returns, at each multiple of slide, the records of the last length of batch time, oldest
// first. Both are multiples of the stream's own slide. The records are deep copies, and count
// toward [WithRetention]; to aggregate, use a reducing window, which keeps only partial results.
func Window[T any](s *DStream[T], length, slide time.Duration) *DStream[T] {
	return wrap[T](window.Records(vertex(s), "Window", nil, length, slide))
}

// GroupByKeyAndWindow gathers each key's values in a window, in order. See [Window].
func GroupByKeyAndWindow[K comparable, V any](s *DStream[Pair[K, V]], length, slide time.Duration) *DStream[Pair[K, []V]] {
	return wrap[Pair[K, []V]](window.Records(vertex(s), "GroupByKeyAndWindow", table.KeyFor[K](), length, slide))
}
