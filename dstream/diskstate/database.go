package diskstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/millrace/millrace/internal/state"
)

// database is one Pebble database, and implements [state.Rows]. Rows come sorted and many at a time, so they
// are written as whole tables, with no log and no memtable.
type database struct {
	owner   *store
	folder  string
	options *pebble.Options
	written atomic.Int64 // how many tables

	open sync.RWMutex // held for reading during each use
	db   *pebble.DB   // nil once it is closed
}

func (s *store) open(name string, exists bool) (*database, error) {
	d := &database{owner: s, folder: s.join(name), options: s.newOptions()}
	d.options.Cache, d.options.ErrorIfNotExists = s.cache, exists
	var err error
	d.db, err = pebble.Open(d.folder, d.options)
	if err != nil {
		return nil, err
	}
	if err := s.fail(nil); err != nil {
		return nil, errors.Join(err, d.db.Close())
	}
	return d, nil
}

func (s *store) newOptions() *pebble.Options {
	o := &pebble.Options{
		FS: s.fs, Logger: pebbleLogger{s}, DisableWAL: true, FormatMajorVersion: pebble.FormatVirtualSSTables,
		MemTableSize:          64 << 10,
		MaxManifestFileSize:   1 << 20, // each copy has it whole
		L0CompactionThreshold: 8,
		LBaseMaxBytes:         32 << 20,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if !errors.Is(err, pebble.ErrCancelledCompaction) {
					_ = s.fail(err) // the next use returns it
				}
			},
			DataCorruption: func(info pebble.DataCorruptionInfo) { _ = s.fail(info.Details) },
		},
	}
	o.TargetFileSizes[0] = 16 << 20
	o.Experimental.ReadSamplingMultiplier = -1 // a batch reads everywhere, so reads say nothing of what to compact
	// A fetch goes through the blocks in order. Bloom filters have measured slower for that, and columnar blocks no faster.
	o.Levels[0] = pebble.LevelOptions{BlockSize: 8 << 10, IndexBlockSize: 256 << 10}
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	o.EnsureDefaults()
	return o
}

// pebbleLogger turns Pebble's fatal calls, which would end the process, into a failure of the store.
type pebbleLogger struct{ store *store }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.store.logger.Debug("pebble: " + fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.store.logger.Warn("pebble: " + fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Fatalf(format string, args ...any) {
	failure := fatal{text: fmt.Sprintf(format, args...)}
	for _, arg := range args {
		if cause, ok := arg.(error); ok {
			failure.cause = cause
		}
	}
	_ = l.store.fail(failure) // the use that is under way returns it, or else the next
}

type fatal struct {
	text  string
	cause error
}

func (f fatal) Error() string { return f.text }
func (f fatal) Unwrap() error { return f.cause }

var errClosed = errors.New("the job has given up its state directory")

// use calls f, whose error is a failure of the disk, unless the store has failed or is closed.
func (d *database) use(f func(*pebble.DB) error) error {
	d.open.RLock()
	defer d.open.RUnlock()
	if d.db == nil {
		return errClosed
	}
	if err := d.owner.fail(nil); err != nil {
		return err
	}
	return d.owner.fail(f(d.db))
}

func (d *database) close() error {
	d.open.Lock()
	defer d.open.Unlock()
	db := d.db
	if db == nil {
		return nil
	}
	d.db = nil
	return db.Close()
}

func (d *database) Write(rows iter.Seq2[[]byte, []byte]) error {
	return d.use(func(db *pebble.DB) error {
		fs := d.owner.fs
		path := fs.PathJoin(d.folder, fmt.Sprintf("incoming-%d", d.written.Add(1)))
		file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, db.TableFormat()))
		for key, value := range rows {
			if value == nil {
				err = table.Delete(key)
			} else {
				err = table.Set(key, value)
			}
			if err != nil {
				break
			}
		}
		if err := cmp.Or(err, table.Close()); err != nil {
			return err
		}
		return db.Ingest(context.Background(), []string{path})
	})
}

func (d *database) Read(from, to []byte, f func(state.Cursor) error) error {
	var own error
	err := d.use(func(db *pebble.DB) (err error) {
		own, err = read(db, from, to, f)
		return err
	})
	return cmp.Or(err, own)
}

// read returns the error of f and that of the disk.
func read(db *pebble.DB, from, to []byte, f func(state.Cursor) error) (own, err error) {
	rows, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return nil, err
	}
	c := &cursor{Iterator: rows}
	defer func() { err = cmp.Or(c.err, rows.Close()) }()
	return f(c), nil
}

// cursor keeps the first error, which Pebble's iterator forgets at its next seek.
type cursor struct {
	*pebble.Iterator
	err error
}

func (c *cursor) check(valid bool) bool {
	if !valid && c.err == nil {
		c.err = c.Error()
	}
	return valid
}

func (c *cursor) SeekGE(key []byte) bool { return c.err == nil && c.check(c.Iterator.SeekGE(key)) }
func (c *cursor) Next() bool             { return c.err == nil && c.check(c.Iterator.Next()) }

func (c *cursor) Value() []byte {
	value, err := c.ValueAndErr()
	if err != nil {
		c.err = err
	}
	return value
}

// lasting is the database of a view, which outlasts its job. Once closed, it is opened for each read.
type lasting struct{ *database }

func (l lasting) Read(from, to []byte, f func(state.Cursor) error) error {
	err := l.database.Read(from, to, f)
	if !errors.Is(err, errClosed) {
		return err
	}
	l.open.Lock()
	defer l.open.Unlock()
	options := l.owner.newOptions()
	options.ReadOnly = true
	db, err := pebble.Open(l.folder, options)
	if err != nil {
		return err
	}
	own, err := read(db, from, to, f)
	return cmp.Or(err, db.Close(), own)
}
