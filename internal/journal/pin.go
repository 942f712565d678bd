package journal

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

// A reader talks to a running job through files in its checkpoint, which one listing finds.
const (
	readersPrefix = "savepoint-"
	pinPrefix     = readersPrefix + "pin-"
	notePrefix    = readersPrefix + "note-"

	pinMagic  = "MRPN"
	noteMagic = "MRSN"
)

// A reader replaces its pin by one of another name every pinRenewal. A name that the job has seen for
// pinLease is therefore that of a reader who has died, whatever their two clocks say.
const (
	pinRenewal = 15 * time.Second
	pinLease   = time.Minute
)

// Pin asks the job that writes to s to delete nothing until release is called. A [Recover] that follows
// finds only files that stay that long.
//
// A pin is a request. It has no effect if the caller may not write to s, or stalls for a minute, so a
// reader must still start over when a file is missing.
func Pin(ctx context.Context, s storage.Storage) (release func()) {
	place := func() string {
		name := fmt.Sprintf("%s%x", pinPrefix, randomID())
		_ = s.Put(ctx, name, header(pinMagic))
		return name
	}
	remove := func(name string) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = s.Delete(ctx, name) // or else its lease runs out
	}
	current, released := place(), make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-time.After(pinRenewal):
				old := current
				current = place()
				remove(old)
			case <-released:
				remove(current)
				return
			}
		}
	})
	return func() {
		close(released)
		renewing.Wait()
	}
}

// readers is what a log knows of those who copy its files. The lock for deleting guards it.
type readers struct {
	pins map[string]time.Time // when each was first seen
	note string               // the name of the latest that was read
}

// heedReaders reports whether anyone has pinned the files, and passes on the note of a new savepoint.
func (l *Log) heedReaders(ctx context.Context) (pinned bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	names, err := l.store.List(ctx, readersPrefix)
	if err != nil {
		return false, fmt.Errorf("journal: looking for savepoints that are under way: %w", err)
	}
	pins, note := map[string]time.Time{}, l.readers.note
	for _, name := range names {
		if strings.HasPrefix(name, notePrefix) {
			note = name
		}
		if !strings.HasPrefix(name, pinPrefix) {
			continue
		}
		since, known := l.readers.pins[name]
		if !known {
			since = time.Now()
		}
		pins[name] = since
		if time.Since(since) < pinLease {
			pinned = true
		} else {
			_ = l.store.Delete(ctx, name) // or next time
		}
	}
	l.readers.pins = pins
	if note != l.readers.note && l.OnSavepoint != nil {
		saved, err := readNote(ctx, file{l.store, note})
		if err == nil {
			l.readers.note = note
			l.OnSavepoint(saved)
		}
	}
	return pinned, nil
}

// Savepoint describes a savepoint that was taken.
type Savepoint struct {
	Place string        `cbor:"1,keyasint"`
	Taken messages.Time `cbor:"2,keyasint"`
	Batch messages.Time `cbor:"3,keyasint"` // the last that its state includes; 0 for none
	Bytes int64         `cbor:"4,keyasint"`
}

// leaveNote tells the job of s about a savepoint, if it can.
func leaveNote(ctx context.Context, s storage.Storage, saved Savepoint) {
	earlier, err := s.List(ctx, notePrefix)
	content, name := newBuilder(noteMagic), fmt.Sprintf("%s%020d-%x", notePrefix, saved.Taken, randomID())
	if err != nil || content.addCBOR(saved) != nil || s.Put(ctx, name, content.pieces...) != nil {
		return
	}
	for _, name := range earlier {
		_ = s.Delete(ctx, name) // or the next note's writer does
	}
}

func readNote(ctx context.Context, f file) (saved Savepoint, err error) {
	r, err := f.read(ctx, 0, -1)
	if err != nil {
		return saved, err
	}
	if err := r.header(noteMagic); err != nil {
		return saved, err
	}
	err = r.decode(&saved)
	return saved, err
}
