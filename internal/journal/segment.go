package journal

import (
	"context"
	"errors"

	"github.com/millrace/millrace/internal/journal/storage"
)

// segment is a log file as it was found.
type segment struct {
	record *record    // nil if it was cut off
	cut    error      // set if the file ends inside a frame: the fault, unless a manifest lists the tear
	tear   storedTear // how a manifest would name the cut
}

func readSegment(ctx context.Context, s storage.Storage, number uint64) (segment, error) {
	r, err := file{s, segmentName(number)}.read(ctx, 0, -1)
	if err != nil {
		return segment{}, err
	}
	found := segment{tear: storedTear{Segment: number, Bytes: int64(len(r.rest))}}
	found.record, err = r.record(number)
	if errors.Is(err, errCut) {
		found.cut, err = err, nil
	}
	return found, err
}

// record reads a whole segment. It returns a complete record even if a cut frame follows it.
func (r *reader) record(number uint64) (*record, error) {
	if err := r.header(segmentMagic); err != nil {
		return nil, err
	}
	var found record
	if err := r.decode(&found); err != nil {
		return nil, err
	}
	if found.Number != number {
		return nil, r.corrupt(headerSize, "it holds segment %d", found.Number)
	}
	if m := found.Manifest; m != nil && (m.From == 0 || m.From > number) {
		return nil, r.corrupt(headerSize, "its manifest starts at segment %d", m.From)
	}
	if len(r.rest) == 0 {
		return &found, nil
	}
	surplus := r.end()
	_, err := r.frame()
	if errors.Is(err, errCut) {
		return &found, err
	}
	return nil, surplus
}
