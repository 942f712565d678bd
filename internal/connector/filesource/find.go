package filesource

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
)

// A fingerprint covers the first fingerprintSize bytes of a text, and is part of the stored format:
//
//	| 1 (1 bit) | how many bytes there were (31 bits) | their CRC-32C (32 bits) |
const (
	fingerprintSize = 64 << 10
	noText          = 1 << 63
)

// fingerprint returns that of the newest file that has any text, or 0 if the file cannot be read.
func (f family) fingerprint(ctx context.Context) uint64 {
	for _, g := range slices.Backward(f) {
		if own := g.fingerprint(ctx); own != noText {
			return own
		}
	}
	return noText
}

func (g generation) fingerprint(ctx context.Context) uint64 {
	t, err := openText(g.path)
	if err != nil {
		return 0
	}
	defer t.close()
	if err := t.skipTo(ctx, fingerprintSize); err != nil && !errors.Is(err, io.EOF) {
		return 0
	}
	return noText | uint64(t.offset)<<32 | uint64(t.sum)
}

// predates reports whether the file was last written before the position was taken, and so cannot be
// the position's. Some programs keep only the seconds of a time when they compress.
func (g generation) predates(at Position) bool {
	if g.info.ModTime().Nanosecond() == 0 {
		return g.modified()+int64(time.Second) <= at.Modified
	}
	return g.modified() < at.Modified
}

// afterPrior returns the index of the first file after the one that preceded the position's, and
// whether it is sure of that.
func (f family) afterPrior(ctx context.Context, at Position) (first int, sure bool) {
	if at.Prior == 0 || at.Prior == noText {
		return 0, at.Prior == noText
	}
	for i, g := range slices.Backward(f.rotated()) {
		if g.fingerprint(ctx) != at.Prior {
			continue
		}
		first, sure = i+1, true
		if g.predates(at) {
			break // otherwise this may be the position's own file, with the same text
		}
	}
	return first, sure
}

// find opens, at the position, the file that it was made from, or returns nil if there is none.
//
// Several files may have the position's text, as when it is a header that they share. A file's number
// does not settle that, since compressing changes it and a new file may get the old one. The position's
// file is then the oldest of those that were written since.
func (f family) find(ctx context.Context, strangers []string, at Position) (*text, error) {
	first, sure := f.afterPrior(ctx, at)
	since := slices.DeleteFunc(slices.Clone(f[first:]), func(g generation) bool { return g.predates(at) }).paths()
	all := slices.Concat(strangers, f.paths())
	slices.Reverse(all)
	trusted := all // to be the position's file if they have its number
	if sure {
		trusted = slices.Concat(strangers, slices.DeleteFunc(f.rotated(), func(g generation) bool { return g.packed }).paths())
	}
	for _, search := range []struct {
		paths    []string
		byNumber bool
	}{{trusted, true}, {since, false}, {all, true}, {all, false}} {
		for _, path := range search.paths {
			t, err := openAt(ctx, path, at, search.byNumber)
			if t != nil || err != nil {
				return t, err
			}
		}
	}
	return nil, nil
}

// openAt opens a file at the position, or returns nil if it lacks the position's text or, with
// byNumber, its number.
func openAt(ctx context.Context, path string, at Position, byNumber bool) (*text, error) {
	t, err := openText(path)
	if errors.Is(err, fs.ErrNotExist) || isUnusable(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = errChanged
	if !byNumber || t.number == at.File {
		err = t.seek(ctx, at)
	}
	if err == nil {
		return t, nil
	}
	t.close()
	if errors.Is(err, errChanged) || isUnusable(err) {
		return nil, nil
	}
	return nil, err
}

// indexOf returns which of the files is t or, if t has been compressed since it was opened, its copy.
// It returns -1 if none is.
func (f family) indexOf(ctx context.Context, t *text) (int, error) {
	i := slices.IndexFunc(f, func(g generation) bool { return os.SameFile(g.info, t.info) })
	if i >= 0 || t.offset == 0 {
		return i, nil
	}
	found, err := f.rotated().find(ctx, nil, t.position())
	if found == nil {
		return -1, err
	}
	defer found.close()
	return slices.Index(f.paths(), found.path), nil
}
