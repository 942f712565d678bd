//go:build linux

package main

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// readRows returns the lines of all files under dir, but for those named as unfinished or as
// bookkeeping by a leading "." or "_".
func readRows(dir string) ([]string, error) {
	var rows []string
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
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
		text, err := fs.ReadFile(files, path)
		for line := range strings.Lines(string(text)) {
			rows = append(rows, strings.TrimSuffix(line, "\n"))
		}
		return err
	})
	return rows, err
}

// compareRows fails unless got holds each row as often as want does.
func compareRows(want, got []string) error {
	missing, extra := subtract(want, got), subtract(got, want)
	if len(missing)+len(extra) == 0 {
		return nil
	}
	return fmt.Errorf("wrong rows: %d of %d are missing %q and %d are extra %q",
		len(missing), len(want), firstFew(missing), len(extra), firstFew(extra))
}

func subtract(rows, others []string) []string {
	counts := map[string]int{}
	for _, row := range others {
		counts[row]++
	}
	var rest []string
	for _, row := range rows {
		counts[row]--
		if counts[row] < 0 {
			rest = append(rest, row)
		}
	}
	return rest
}

func firstFew(rows []string) []string {
	slices.Sort(rows)
	return rows[:min(3, len(rows))]
}
