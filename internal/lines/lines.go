// Package lines turns a byte stream into runs of whole lines.
//
// A run is a string of zero or more lines, each ended by "\n". Begin with [NewReader], which
// makes runs; [Count], [Split] and [Cut] take them apart without copying.
package lines

import (
	"strings"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Count returns the number of lines in run.
func Count(run string) int { return strings.Count(run, "\n") }

// Split appends up to limit lines of run to dst, without their "\n", and returns what is
// left of run. The lines are views of run.
func Split(dst []string, run string, limit int) (lines []string, rest string) {
	used := len(dst)
	dst, run = raw.Lines(dst, run, limit)
	for limit -= len(dst) - used; limit > 0 && run != ""; limit-- {
		end := strings.IndexByte(run, '\n')
		if end < 0 {
			return append(dst, run), ""
		}
		dst = append(dst, run[:end])
		run = run[end+1:]
	}
	return dst, run
}

// Cut returns the first line start at or after byte at, or len(run) if there is none.
func Cut(run string, at int) int {
	if at <= 0 {
		return 0
	}
	if at < len(run) {
		if end := strings.IndexByte(run[at-1:], '\n'); end >= 0 {
			return at + end
		}
	}
	return len(run)
}
