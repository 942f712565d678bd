// Package memdisk is a disk for state that lives in memory, and takes any limit however small.
package memdisk

import (
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/driver"
	"github.com/millrace/millrace/internal/state"
)

// Disk implements [state.Disk]. Its copies outlast the jobs that use it.
type Disk struct {
	memory int64

	mu      sync.Mutex
	copies  map[string]keptCopy
	resumed int
}

type keptCopy struct {
	rows  []row
	notes []byte
}

// New returns an empty disk for tables that may take so much memory.
func New(memory int64) *Disk { return &Disk{memory: memory, copies: map[string]keptCopy{}} }

// Option has a job use the disk.
func (d *Disk) Option() dstream.Option { return func(cfg *driver.Config) { cfg.Disk = d } }

// Resumed returns how often the disk has been opened with a copy.
func (d *Disk) Resumed() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.resumed
}

// Memory implements [state.Disk].
func (d *Disk) Memory() int64 { return d.memory }

// Open implements [state.Disk].
func (d *Disk) Open(_ *slog.Logger, usable func(string, []byte) bool) (_ state.Store, used string, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := &store{disk: d}
	for name, kept := range d.copies {
		if used == "" && usable(name, kept.notes) {
			used, s.all = name, kept.rows
			d.resumed++
		}
	}
	maps.DeleteFunc(d.copies, func(name string, _ keptCopy) bool { return name != used })
	return s, used, nil
}

type row struct{ key, value string }

// rows is a sorted slice, which each write replaces.
type rows struct {
	mu     sync.Mutex
	all    []row
	closed bool
}

var errClosed = errors.New("memdisk: the store is closed")

func (r *rows) current() ([]row, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errClosed
	}
	return r.all, nil
}

func (r *rows) Write(changes iter.Seq2[[]byte, []byte]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errClosed
	}
	merged, rest, last := make([]row, 0, len(r.all)), r.all, ""
	for key, value := range changes {
		if string(key) <= last {
			return fmt.Errorf("memdisk: the key %x was written after %x", key, last)
		}
		last = string(key)
		at, found := search(rest, last)
		merged, rest = append(merged, rest[:at]...), rest[at:]
		if found {
			rest = rest[1:]
		}
		if value != nil {
			merged = append(merged, row{last, string(value)})
		}
	}
	r.all = append(merged, rest...)
	return nil
}

func search(all []row, key string) (int, bool) {
	return slices.BinarySearchFunc(all, key, func(r row, key string) int { return strings.Compare(r.key, key) })
}

func (r *rows) Read(from, to []byte, f func(state.Cursor) error) error {
	all, err := r.current()
	if err != nil {
		return err
	}
	first, _ := search(all, string(from))
	end, _ := search(all, string(to))
	return f(&cursor{rows: all[first:end]})
}

type cursor struct {
	rows []row
	at   int
}

func (c *cursor) SeekGE(key []byte) bool {
	c.at, _ = search(c.rows, string(key))
	return c.at < len(c.rows)
}

func (c *cursor) Next() bool {
	c.at++
	return c.at < len(c.rows)
}

func (c *cursor) Key() []byte   { return []byte(c.rows[c.at].key) }
func (c *cursor) Value() []byte { return []byte(c.rows[c.at].value) }

type store struct {
	rows
	disk *Disk
}

func (s *store) Keep(name string, notes []byte) error {
	all, err := s.current()
	if err != nil {
		return err
	}
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	s.disk.copies[name] = keptCopy{all, notes}
	return nil
}

func (s *store) Drop(name string) error {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	delete(s.disk.copies, name)
	return nil
}

func (s *store) Scratch() (state.Rows, func(), error) { return &rows{}, func() {}, nil }

// Size returns the number of rows.
func (s *store) Size() (int64, error) {
	all, err := s.current()
	return int64(len(all)), err
}

func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}
