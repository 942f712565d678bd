package main

import (
	"context"
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
)

// readAttempts bounds how often a read starts over because a running job replaced a state file.
const readAttempts = 20

// checkpoint is a directory's log, and the state that its latest manifest describes.
type checkpoint struct {
	*journal.Recovered
	tables map[uint32]entries
}

// entries is a table's stored values by their stored keys.
type entries map[string][]byte

// read loads the log, and the tables of the operators that it is told to want.
func read(ctx context.Context, s storage.Storage, wanted func(journal.Operator) bool) (*checkpoint, error) {
	var files []journal.StateFile
	var failure error
	for range readAttempts {
		r, err := journal.RecoverExisting(ctx, s)
		if err != nil {
			return nil, err
		}
		if failure != nil && slices.Equal(files, r.Manifest.Files) {
			return nil, failure
		}
		c := &checkpoint{Recovered: r, tables: map[uint32]entries{}}
		files, failure = r.Manifest.Files, c.load(ctx, s, wanted)
		if failure == nil {
			return c, nil
		}
	}
	return nil, errors.Join(failure, errors.New("the job replaces its state faster than it can be read; stop it first"))
}

func (c *checkpoint) load(ctx context.Context, s storage.Storage, wanted func(journal.Operator) bool) error {
	for _, op := range c.Manifest.Operators {
		if wanted(op) {
			for _, t := range op.Tables {
				c.tables[t.ID] = entries{}
			}
		}
	}
	// All files are read before any is applied, as a running job may soon delete them.
	var sections []journal.Section
	for _, file := range c.Manifest.Files {
		more, err := journal.ReadState(ctx, s, file)
		if err != nil {
			return err
		}
		sections = append(sections, slices.DeleteFunc(more, func(s journal.Section) bool { return c.tables[s.Table] == nil })...)
	}
	for _, section := range sections {
		if err := section.Each(c.tables[section.Table].apply); err != nil {
			return err
		}
	}
	return nil
}

// apply sets an entry, or deletes it if value is empty.
func (e entries) apply(key, value []byte) error {
	if len(value) == 0 {
		delete(e, string(key))
	} else {
		e[string(key)] = value
	}
	return nil
}

func (e entries) bytes() (n int64) {
	for key, value := range e {
		n += int64(len(key) + len(value))
	}
	return n
}
