package graph

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Retain counts size more bytes, or fewer, of records kept beyond their batch, and fails past the limit.
func (r *Run) Retain(size int64) error {
	if total, limit := r.Retained.Add(size), r.Graph.Retention; size > 0 && total > limit {
		return fmt.Errorf("the job keeps %s of records beyond their batch, and the limit is %s; "+
			"raise it with WithRetention, or keep less, as a reducing window does",
			humanize.IBytes(uint64(total)), humanize.IBytes(uint64(limit)))
	}
	return nil
}
