package filesource

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/unpack"
)

// generation is one of the files that a log has been written to.
type generation struct {
	path   string
	info   fs.FileInfo
	stamp  string // the number or date in its name, and so "" for the live file
	packed bool   // its name says that it is compressed
}

// family is the files of a log, oldest first. The live one, if it exists, is last.
type family []generation

// listFamily finds the files of the log at path.
func listFamily(path string) (family, error) {
	dir, base := home(path)
	names, err := readNames(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	slices.Sort(names) // a file comes before its compressed copy, which may be half written
	var all family
	seen := map[string]bool{}
	for _, name := range names {
		plain := strings.TrimSuffix(name, unpack.Extension(name))
		stamp := stampIn(plain, base)
		if stamp == "" || seen[plain] {
			continue
		}
		seen[name] = true
		all, err = all.with(generation{path: filepath.Join(dir, name), stamp: stamp, packed: plain != name})
		if err != nil {
			return nil, err
		}
	}
	all.sort()
	current, err := family(nil).with(generation{path: path})
	// Where a link moves from file to file, the live one has a rotated name as well.
	all = slices.DeleteFunc(all, func(g generation) bool { return len(current) > 0 && os.SameFile(g.info, current[0].info) })
	return append(all, current...), err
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

// sort goes by names, because compressing a file may give it a new time. The times only decide what
// the names leave open: which way the numbers run, and whether 01-02-2026 is in January.
func (f family) sort() {
	dates := slices.DeleteFunc(slices.Clone(f), func(g generation) bool { return g.index() >= 0 })
	numbers := slices.DeleteFunc(slices.Clone(f), func(g generation) bool { return g.index() < 0 })
	slices.SortStableFunc(dates, func(a, b generation) int { return compareDates(a.stamp, b.stamp) })
	if slices.ContainsFunc(dates, func(g generation) bool { return yearLast.MatchString(g.stamp) }) {
		slices.SortStableFunc(dates, func(a, b generation) int { return cmp.Compare(a.modified(), b.modified()) })
	}
	slices.SortStableFunc(numbers, func(a, b generation) int { return cmp.Compare(b.index(), a.index()) })
	if numbers.newestFirst() {
		slices.Reverse(numbers)
	}
	// Both kinds are there only if the naming was changed at some time.
	if len(dates) > 0 && len(numbers) > 0 && dates[len(dates)-1].modified() > numbers[len(numbers)-1].modified() {
		dates, numbers = numbers, dates
	}
	copy(f, append(dates, numbers...))
}

// newestFirst reports whether the times show that f runs from new to old. It compares like with like
// where it can, as a compressed file may be dated later than a plain one that follows it.
func (f family) newestFirst() bool {
	written := slices.DeleteFunc(slices.Clone(f), func(g generation) bool { return g.info.Size() == 0 })
	for _, packed := range []bool{false, true} {
		alike := slices.DeleteFunc(slices.Clone(written), func(g generation) bool { return g.packed != packed })
		if len(alike) > 1 && alike[0].modified() != alike[len(alike)-1].modified() {
			return alike[0].modified() > alike[len(alike)-1].modified()
		}
	}
	return len(written) > 1 && !written[0].packed && written[0].modified() > written[len(written)-1].modified()
}

// compareDates puts 2026-01-02.9 before 2026-01-02.10.
func compareDates(a, b string) int {
	split := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' }) }
	return slices.CompareFunc(split(a), split(b), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
}

// index returns the generation's number, or -1 if it has a date, such as 202601.
func (g generation) index() int {
	if n, err := strconv.Atoi(g.stamp); err == nil && len(g.stamp) < len("200601") {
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

// lastRotation returns when the newest rotated file was written, or 0.
func (f family) lastRotation() (modified int64) {
	for _, g := range f.rotated() {
		modified = max(modified, g.modified())
	}
	return modified
}

// before returns the files that are older than g.
func (f family) before(g generation) family {
	return f[:slices.Index(f.paths(), g.path)]
}

// since returns the live file and the rotated ones written after the given time.
func (f family) since(modified int64) family {
	return slices.DeleteFunc(slices.Clone(f), func(g generation) bool { return !g.live() && g.modified() <= modified })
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
	dir, base := home(path)
	names, err := readNames(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	known := f.paths()
	for _, name := range names {
		other := filepath.Join(dir, name)
		if name != base && strings.HasPrefix(name, strings.TrimSuffix(base, filepath.Ext(base))) && !slices.Contains(known, other) {
			paths = append(paths, other)
		}
	}
	return paths, err
}
