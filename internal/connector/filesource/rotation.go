package filesource

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// generation is one of the files that a log has been written to.
type generation struct {
	path  string
	info  fs.FileInfo
	stamp string // the number or date in its name, and so "" for the live file
	// opaque says that it is compressed in a way that cannot be read.
	opaque bool
}

// family is the files of a log, oldest first. The live one, if it exists, is last.
type family []generation

const (
	numberPattern = `\d{1,7}`
	datePattern   = `\d{4}[-_.]?\d\d[-_.]?\d\d[-_.:T\d]*Z?`
)

// rotatedNames matches app.log.1, app.log-20260102, app.1.log and app-2026-01-02.log, compressed or not.
// It leaves out app-1.log, which is more often the log of another process.
func rotatedNames(base string) *regexp.Regexp {
	extension := filepath.Ext(base)
	quote := func(s string) string { return regexp.QuoteMeta(strings.ToValidUTF8(s, "\uFFFD")) }
	stem, suffix := quote(strings.TrimSuffix(base, extension)), quote(extension)
	return regexp.MustCompile(`^(?:` + stem + suffix + `[-_.](` + numberPattern + `|` + datePattern + `)|` +
		stem + `(?:\.(` + numberPattern + `)|[-_.](` + datePattern + `))` + suffix + `)(\.gz|\.bz2|\.xz|\.zst|\.zip|\.lz4)?$`)
}

// listFamily finds the files of the log at path.
func listFamily(path string) (family, error) {
	dir, base := filepath.Dir(path), filepath.Base(path)
	names, err := readNames(dir)
	if err != nil {
		return nil, err
	}
	slices.Sort(names) // a file comes before its compressed copy, which may be half written
	var all family
	pattern, seen := rotatedNames(base), map[string]bool{}
	for _, name := range names {
		match := pattern.FindStringSubmatch(name)
		if match == nil || seen[strings.TrimSuffix(name, match[4])] {
			continue
		}
		seen[name] = true
		g := generation{path: filepath.Join(dir, name), stamp: match[1] + match[2] + match[3], opaque: match[4] != "" && match[4] != ".gz"}
		all, err = all.with(g)
		if err != nil {
			return nil, err
		}
	}
	all.sort()
	return all.with(generation{path: path})
}

func (f family) with(g generation) (_ family, err error) {
	g.info, err = os.Stat(g.path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	return append(f, g), nil
}

// sort goes by names, because compressing a file may give it a new time. Most tools give the newest
// file the lowest number; the times of the plain files tell when this one does not.
func (f family) sort() {
	dates := slices.DeleteFunc(slices.Clone(f), func(g generation) bool { return g.index() >= 0 })
	numbers := slices.DeleteFunc(slices.Clone(f), func(g generation) bool { return g.index() < 0 })
	slices.SortStableFunc(dates, func(a, b generation) int { return compareDates(a.stamp, b.stamp) })
	slices.SortStableFunc(numbers, func(a, b generation) int { return cmp.Compare(b.index(), a.index()) })
	plain := slices.DeleteFunc(slices.Clone(numbers), func(g generation) bool { return g.opaque || isGzip(g.path) || g.info.Size() == 0 })
	if len(plain) > 1 && plain[0].modified() > plain[len(plain)-1].modified() {
		slices.Reverse(numbers)
	}
	// Both kinds are there only if the naming was changed at some time.
	if len(dates) > 0 && len(numbers) > 0 && dates[len(dates)-1].modified() > numbers[len(numbers)-1].modified() {
		dates, numbers = numbers, dates
	}
	copy(f, append(dates, numbers...))
}

// compareDates puts 2026-01-02.9 before 2026-01-02.10.
func compareDates(a, b string) int {
	split := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' }) }
	return slices.CompareFunc(split(a), split(b), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
}

// index returns the generation's number, or -1 if it has a date.
func (g generation) index() int {
	if n, err := strconv.Atoi(g.stamp); err == nil && len(g.stamp) < len("20060102") {
		return n
	}
	return -1
}

func (g generation) live() bool      { return g.stamp == "" }
func (g generation) modified() int64 { return g.info.ModTime().UnixNano() }

// same reports whether no file has been renamed, added or removed between two listings.
func (f family) same(other family) bool {
	return slices.EqualFunc(f, other, func(a, b generation) bool { return a.path == b.path && os.SameFile(a.info, b.info) })
}

// rotated returns the files other than the live one.
func (f family) rotated() family { return slices.DeleteFunc(slices.Clone(f), generation.live) }

// indexOf returns which of the files is t or, if t has been compressed since it was opened, its copy.
// It returns -1 if none is.
func (f family) indexOf(ctx context.Context, t *text) (int, error) {
	i := slices.IndexFunc(f, func(g generation) bool { return os.SameFile(g.info, t.info) })
	if i >= 0 || t.offset == 0 {
		return i, nil
	}
	i, found, err := find(ctx, f.rotated().paths(), t.position())
	if found != nil {
		found.close()
	}
	return i, err
}

// since returns the live file and the rotated ones written after the given time.
func (f family) since(modified int64) family {
	return slices.DeleteFunc(slices.Clone(f), func(g generation) bool { return !g.live() && g.modified() <= modified })
}

// find opens, at the position, the newest of the paths that has the text that it was made from.
// Among several it prefers the very file. It returns -1 and nil if there is none.
func find(ctx context.Context, paths []string, at Position) (index int, found *text, err error) {
	for _, byNumber := range []bool{true, false} {
		for i, path := range slices.Backward(paths) {
			t, err := openText(path)
			if errors.Is(err, fs.ErrNotExist) || isUnusable(err) {
				continue
			} else if err != nil {
				return -1, nil, err
			}
			err = errChanged
			if (t.number == at.File) == byNumber {
				err = t.seek(ctx, at)
			}
			if err == nil {
				return i, t, nil
			}
			t.close()
			if !errors.Is(err, errChanged) && !isUnusable(err) {
				return -1, nil, err
			}
		}
	}
	return -1, nil, nil
}

func (f family) paths() (paths []string) {
	for _, g := range f {
		paths = append(paths, g.path)
	}
	return paths
}

// strangers returns the files beside the log that are named after it in some other way, such as
// app.log.old. They may hold a known position, but nothing tells their order.
func (f family) strangers(path string) (paths []string, err error) {
	dir, base := filepath.Dir(path), filepath.Base(path)
	names, err := readNames(dir)
	known := f.paths()
	for _, name := range names {
		other := filepath.Join(dir, name)
		if name != base && strings.HasPrefix(name, strings.TrimSuffix(base, filepath.Ext(base))) && !slices.Contains(known, other) {
			paths = append(paths, other)
		}
	}
	return paths, err
}
