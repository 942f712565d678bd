package suite

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"iter"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// keyColumns has, for each query whose results are updated, how many of the first columns are a row's key.
var keyColumns = map[int]int{4: 1, 6: 1, 9: 1, 15: 1, 16: 2, 17: 2, 18: 2, 19: 2}

// clockQuery follows the clock, so only each bidder's total is the same in every run.
const clockQuery = 12

// Check fails unless the files under out answer a query with the rows in the file expected. For a query that
// updates its results, the last row with each key counts, with the files taken in the order of their names.
func Check(query int, expected, out string) error {
	var failure error
	want := func(yield func(string) bool) { failure = errors.Join(failure, readLines(expected, "", yield)) }
	got := func(yield func(string) bool) { failure = errors.Join(failure, readFolder(out, yield)) }
	if columns := keyColumns[query]; columns > 0 {
		got = lastOfEachKey(got, columns)
	}
	if query == clockQuery {
		got = totals(got)
	}
	difference := compare(want, got)
	return cmp.Or(failure, difference)
}

// compare holds only the rows' hashes, since there may be many gigabytes of them.
func compare(want, got iter.Seq[string]) error {
	seed, balance, rows := maphash.MakeSeed(), map[uint64]int32{}, 0
	for row := range want {
		balance[maphash.String(seed, row)]++
		rows++
	}
	for row := range got {
		balance[maphash.String(seed, row)]--
	}
	var missing, extra int32
	for _, n := range balance {
		missing, extra = missing+max(n, 0), extra+max(-n, 0)
	}
	if missing+extra == 0 {
		return nil
	}
	examples := func(rows iter.Seq[string], sign int32) (found []string) {
		for row := range rows {
			if len(found) < 3 && sign*balance[maphash.String(seed, row)] > 0 {
				found = append(found, row)
			}
		}
		return found
	}
	return fmt.Errorf("wrong rows: %d of %d are missing %q and %d are extra %q", missing, rows, examples(want, 1), extra, examples(got, -1))
}

func lastOfEachKey(rows iter.Seq[string], columns int) iter.Seq[string] {
	last := map[string]string{}
	for row := range rows {
		fields := strings.SplitN(row, ",", columns+1)
		last[strings.Join(fields[:min(columns, len(fields))], ",")] = row
	}
	return maps.Values(last)
}

// totals sums the second column for each value of the first. A row that has no number there stays as it is.
func totals(rows iter.Seq[string]) iter.Seq[string] {
	var result []string
	sums := map[string]int{}
	for row := range rows {
		key, rest, _ := strings.Cut(row, ",")
		count, _, _ := strings.Cut(rest, ",")
		if n, err := strconv.Atoi(count); err == nil {
			sums[key] += n
		} else {
			result = append(result, row)
		}
	}
	for key, sum := range sums {
		result = append(result, fmt.Sprint(key, ",", sum))
	}
	return slices.Values(result)
}

// readFolder yields the lines of the files under dir, but for those whose name or folder begins with "." or "_".
// Each folder named key=value adds that value to its files' lines, as one more column.
func readFolder(dir string, yield func(string) bool) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		hidden := strings.IndexAny(entry.Name(), "._") == 0
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() {
			return nil
		}
		var columns string
		for name := range strings.SplitSeq(path, "/") {
			if _, escaped, ok := strings.Cut(name, "="); ok {
				value, err := url.PathUnescape(escaped)
				if err != nil {
					return err
				}
				columns += "," + value
			}
		}
		return readLines(filepath.Join(dir, path), columns, yield)
	})
}

// readLines yields each line of a file with suffix added. The loops over rows never stop early.
func readLines(name, suffix string, yield func(string) bool) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		yield(lines.Text() + suffix)
	}
	return lines.Err()
}
