package filesink

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/retry"
)

const version = 1

// marker records one commit, as a JSON object. It is written under a draft name, synced, and then
// linked to its own name, so it is whole or absent, and only one writer gets each number.
type marker struct {
	Version int    `json:"version"`
	Output  string `json:"output"`
	Job     string `json:"job"`
	Time    int64  `json:"time"` // in Unix milliseconds
	Epoch   int64  `json:"epoch"`
	Staged  string `json:"staged"`
	File    string `json:"file"`

	number uint64 // from 1, and in the marker's name; 0 stands for no commit
}

// precedes reports whether c may be the commit after m.
func (m marker) precedes(c Commit) bool {
	if m.number == 0 {
		return c.Previous.IsZero()
	}
	return m.Time == c.Previous.UnixMilli() && (m.Job != c.Job || m.Epoch <= c.Epoch)
}

// ledger is the directory of one output's markers. They go by number and not by time, because a job
// that follows one without a checkpoint may use a batch time again.
//
// Invariant: the highest marker is never removed, and the file of every commit before it is published.
type ledger struct {
	fs            vfs.FS
	dir           string
	output, label string
}

func (l ledger) path(number uint64) string { return filepath.Join(l.dir, markerName(number)) }

func (l ledger) highest() (highest uint64, err error) {
	names, err := l.fs.ReadDir(l.dir)
	for _, name := range names {
		if number, ok := numberAfter(markerPrefix, name); ok {
			highest = max(highest, number)
		}
	}
	return highest, err
}

func (l ledger) last() (marker, error) {
	number, err := l.highest()
	if err != nil || number == 0 {
		return marker{}, err
	}
	return l.read(number)
}

func (l ledger) read(number uint64) (marker, error) {
	const longest = 1 << 20
	data, err := l.fs.Read(l.path(number), 0, longest)
	if err != nil {
		return marker{}, err
	}
	m := marker{number: number}
	err = json.Unmarshal(data, &m)
	switch {
	case m.Version > version:
		err = fmt.Errorf("has format version %d, and this release reads up to %d; use a later release", m.Version, version)
	case err != nil:
		err = fmt.Errorf("is damaged (%w); restore it, or use another directory", err)
	case m.Version != version || m.Job == "" || !strings.HasPrefix(m.Staged, stagedPrefix) || !isPlain(m.Staged) || !isPlain(m.File):
		err = errors.New("is damaged (a field is missing or wrong); restore it, or use another directory")
	case m.Output != strings.ToValidUTF8(l.output, "\uFFFD"):
		err = fmt.Errorf("belongs to output %q, which this file system cannot tell from %q; rename one", m.Output, l.output)
	default:
		return m, nil
	}
	return marker{}, retry.Permanent(fmt.Errorf("commit marker %s %w", l.path(number), err))
}

// add commits m, or fails if its number is or was another's.
func (l ledger) add(m marker) error {
	m.Output = strings.ToValidUTF8(m.Output, "\uFFFD")
	draft := filepath.Join(l.dir, draftName(m.number, rand.Text()))
	err := writeSynced(l.fs, draft, func(w io.Writer) error { return json.NewEncoder(w).Encode(m) })
	if err == nil {
		err = explainLink(l.fs.Link(draft, l.path(m.number)))
	}
	_ = l.fs.Remove(draft) // if it stays, trim finds it
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w", l.dir, ErrOvertaken)
	} else if err != nil {
		return err
	}
	// The name is also free if its marker was trimmed while this writer stood still.
	highest, err := l.highest()
	if err == nil && highest != m.number {
		return fmt.Errorf("%s: %w", l.dir, ErrOvertaken)
	}
	return err
}

// explainLink ends the job if err says that there are no hard links. The file was made just before, in
// the same directory, so a lack of permission means that too.
func explainLink(err error) error {
	const invalidFunction = syscall.Errno(1) // the answer of FAT on Windows
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) || errors.Is(err, invalidFunction) {
		return retry.Permanent(fmt.Errorf("the file sink needs hard links, and this file system refuses them (%w); "+
			"use a directory on another, or write with package lake, which needs none", err))
	}
	return err
}

// lacks reports whether m is certainly not a commit that waits to be published. A failed add may
// have taken effect.
func (l ledger) lacks(m marker) bool {
	last, err := l.last()
	return err == nil && last.Staged != m.Staged
}

// trim removes the markers before that number, and the drafts up to it. What stays goes next time.
func (l ledger) trim(number uint64) {
	names, _ := l.fs.ReadDir(l.dir)
	for _, name := range names {
		marked, isMarker := numberAfter(markerPrefix, name)
		drafted, isDraft := numberAfter(draftPrefix, name)
		if isMarker && marked < number || isDraft && drafted <= number {
			_ = l.fs.Remove(filepath.Join(l.dir, name))
		}
	}
}
