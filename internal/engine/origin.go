package engine

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
)

// AllPartitions is the Partition of an Origin of which only the stream is known.
const AllPartitions = "(all)"

// FromStream returns d, whose records all came from one stream, with that as the origin of those that have none.
func FromStream(d *Data, stream string) *Data {
	out := Narrow(d, d.Type, func(t *Task, p int, emit Emit) error {
		t.Origin = Origin{} // not every source sets it
		return d.scan(t, p, func(chunk raw.Slice) error {
			origin := t.Origin
			if origin == (Origin{}) {
				t.Origin = Origin{Stream: stream, Partition: AllPartitions}
			}
			err := emit(chunk)
			t.Origin = origin
			return err
		})
	})
	out.keyed, out.stored = d.keyed, d.stored
	return out
}

// from says that the records which are added next have an origin.
func (b *Buffer) from(origin Origin) {
	if origin != b.origin {
		b.grow(origin, 1)
	}
}

// originsInOrder returns the origins that the records of buffers have once they are put in an order, or nil if none has one.
func originsInOrder(buffers []*Buffer, order []rankedRecord) (merged []originRun) {
	runs := make([][]originRun, len(buffers))
	for i, b := range buffers {
		runs[i] = b.origins()
	}
	if !slices.ContainsFunc(runs, func(own []originRun) bool { return own != nil }) {
		return nil
	}
	for _, r := range order { // it takes each buffer's records in turn
		var origin Origin
		if runs[r.list] != nil {
			for runs[r.list][0].Records == 0 {
				runs[r.list] = runs[r.list][1:]
			}
			origin = runs[r.list][0].Origin
			runs[r.list][0].Records--
		}
		if len(merged) == 0 || merged[len(merged)-1].Origin != origin {
			merged = append(merged, originRun{Origin: origin})
		}
		merged[len(merged)-1].Records++
	}
	return merged
}

// originRun is the origin of so many consecutive records.
type originRun struct {
	Origin  Origin
	Records int
}

// origins returns those of the records, or nil if none has one.
func (b *Buffer) origins() (runs []originRun) {
	known := b.origin != Origin{}
	for _, p := range b.full {
		known = known || p.origin != Origin{}
	}
	if !known {
		return nil
	}
	for _, p := range b.full {
		run := originRun{p.origin, p.records.Len}
		if p.spilled != nil {
			run.Records = p.spilled.records
		}
		runs = append(runs, run)
	}
	return append(runs, originRun{b.origin, b.tail.Len})
}

// setOrigins gives origins to the records of a buffer that has one piece.
func (b *Buffer) setOrigins(runs []originRun) error {
	if runs == nil {
		return nil
	}
	all := b.tail
	b.tail = raw.Slice{}
	for _, run := range runs {
		if uint(run.Records) > uint(all.Len) {
			return fmt.Errorf("an origin for %d records, where %d are left", run.Records, all.Len)
		}
		b.Keep(run.Origin, b.typ.Cut(all, 0, run.Records))
		all = b.typ.Cut(all, run.Records, all.Len)
	}
	if all.Len > 0 {
		return fmt.Errorf("%d records have no origin", all.Len)
	}
	return nil
}
