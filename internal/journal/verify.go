package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/journal/storage"
)

// Verify checks that the log can be recovered and that every checksum of every file holds, and
// returns all the faults it finds, joined. It changes nothing. If progress is not nil, it is
// called after each file.
func Verify(ctx context.Context, s storage.Storage, progress func(done, total int)) error {
	names, err := list(ctx, s)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return parseName(name).kind == foreignKind })
	recovered, recoverErr := Recover(ctx, s)
	faults := []error{recoverErr}
	for i, name := range names {
		if err := ctx.Err(); err != nil {
			return errors.Join(append(faults, err)...)
		}
		err := verifyFile(ctx, file{s, name}, recovered)
		// Recover has looked for the files that matter; a live writer may delete the others.
		if err != nil && !errors.Is(err, errMissing) && (recoverErr == nil || recoverErr.Error() != err.Error()) {
			faults = append(faults, err)
		}
		if progress != nil {
			progress(i+1, len(names))
		}
	}
	return errors.Join(faults...)
}

// verifyFile checks one file. Recovered is nil if the log could not be recovered.
func verifyFile(ctx context.Context, f file, recovered *Recovered) error {
	parsed := parseName(f.name)
	if parsed.kind == segmentKind {
		s, err := readSegment(ctx, f.store, parsed.number)
		if err != nil || s.cut == nil || recovered != nil && recovered.excuses(s.tear) {
			return err
		}
		return s.cut
	}
	r, err := f.read(ctx, 0, -1)
	if err != nil {
		return err
	}
	if parsed.kind == answersKind {
		_, err = r.answers()
		return err
	}
	if parsed.kind == blocksKind {
		return r.checkBlocks(parsed.blocks)
	}
	_, err = r.sections()
	return err
}

// excuses reports whether a cut segment is a listed tear, or may be one that is no longer on
// record because it only awaits deletion.
func (r *Recovered) excuses(tear storedTear) bool {
	return r.dropped(tear) || r.manifest != nil && !r.manifest.keepsSegment(tear.Segment)
}
