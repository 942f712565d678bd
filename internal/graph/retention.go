package graph

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/internal/engine/clone"
)

// Retain counts size more bytes, or fewer, of records that n keeps beyond their batch, and fails
// past the job's limit.
func (n *Node) Retain(r *Run, size int64) error {
	if total, limit := r.Retained.Add(size), r.Graph.Retention; size > 0 && total > limit {
		return fmt.Errorf("%v would bring the records kept beyond their batch to %s, and the limit is %s; "+
			"raise it with WithRetention, or keep less, as a reducing window does",
			n.Op, humanize.IBytes(uint64(total)), humanize.IBytes(uint64(limit)))
	}
	return nil
}

// Detach replaces each of records by a copy that pins no block, and returns them.
func Detach[T any](records []T) []T {
	if detach := clone.Value[T](); detach != nil {
		for i := range records {
			records[i] = detach(records[i])
		}
	}
	return records
}
