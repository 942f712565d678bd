// Package totalstest feeds files to a process that runs package totals, and checks what it writes.
package totalstest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Site is the directories of one job, and what its output has said so far.
type Site struct {
	Checkpoint, In, Out string

	t      testing.TB
	files  map[string]string // by path
	totals map[string]int
}

// New makes the directories, which last as long as t.
func New(t testing.TB) *Site {
	return &Site{Checkpoint: t.TempDir(), In: t.TempDir(), Out: t.TempDir(), t: t, files: map[string]string{}, totals: map[string]int{}}
}

// Files returns how many output files have been read.
func (s *Site) Files() int { return len(s.files) }

// Settled checks, once the job has stopped, that no file has changed since it was read, and returns the totals.
func (s *Site) Settled() map[string]int {
	s.Read()
	entries, err := os.ReadDir(s.Out)
	require.NoError(s.t, err)
	require.Len(s.t, entries, len(s.files)+1, "the ledger and the batches, and nothing half written")
	for path, seen := range s.files {
		text, err := os.ReadFile(path)
		require.NoError(s.t, err)
		require.Equal(s.t, seen, string(text), path)
	}
	return s.totals
}

// Drop puts a file in the input directory.
func (s *Site) Drop(name string, text []byte) {
	draft := filepath.Join(s.In, "_"+name)
	require.NoError(s.t, os.WriteFile(draft, text, 0o600))
	require.NoError(s.t, os.Rename(draft, filepath.Join(s.In, name)))
}

// Read takes in the files that are new, and checks that each total is the one before plus its count.
func (s *Site) Read() map[string]int {
	paths, err := filepath.Glob(filepath.Join(s.Out, "[^._]*"))
	require.NoError(s.t, err)
	for _, path := range paths {
		if _, seen := s.files[path]; seen {
			continue
		}
		if !strings.HasSuffix(path, fmt.Sprintf("-%08d-counts.txt", len(s.files)+1)) {
			break // a listing may miss a file that arrives meanwhile
		}
		text, err := os.ReadFile(path)
		require.NoError(s.t, err)
		require.NotEmpty(s.t, text, path)
		s.files[path] = string(text)
		for line := range strings.Lines(string(text)) {
			var word string
			var count int
			_, err := fmt.Sscan(line, &word, &count)
			require.NoError(s.t, err, line)
			s.totals[word] += count
			require.Equal(s.t, fmt.Sprintf("%s\t%d\t%d\n", word, count, s.totals[word]), line, path)
		}
	}
	return s.totals
}
