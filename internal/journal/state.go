package journal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/journal/storage"
)

// Section is a run of entries of one table. Later entries replace earlier ones, within a
// section, a file and a manifest's chain of files.
type Section struct {
	Table              uint32
	FromGroup, ToGroup int    // the key groups [FromGroup, ToGroup) that it may hold
	Entries            int    // how many entries Data holds, deletions included
	Data               []byte // built with [AppendEntry] and [AppendDeletion]
}

var errBadEntry = errors.New("an entry runs past the end of its section")

// AppendEntry appends an entry that sets key to value.
func AppendEntry(data, key, value []byte) []byte {
	data = append(binary.AppendUvarint(data, uint64(len(key))), key...)
	return append(binary.AppendUvarint(data, uint64(len(value))+1), value...)
}

// AppendDeletion appends an entry that removes key.
func AppendDeletion(data, key []byte) []byte {
	data = append(binary.AppendUvarint(data, uint64(len(key))), key...)
	return append(data, 0)
}

// Each calls f with each entry in order, and stops at its first error. The value of a deletion
// is nil. Keys and values are views into Data.
func (s Section) Each(f func(key, value []byte) error) error {
	for data := s.Data; len(data) > 0; {
		length, n := binary.Uvarint(data)
		if n <= 0 || length > uint64(len(data)-n) {
			return errBadEntry
		}
		end := n + int(length)
		key := data[n:end:end]
		data = data[end:]

		length, n = binary.Uvarint(data)
		if n <= 0 || length > uint64(len(data)-n)+1 {
			return errBadEntry
		}
		var value []byte
		end = n
		if length > 0 {
			end += int(length - 1)
			value = data[n:end:end]
		}
		data = data[end:]

		if err := f(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (s Section) count() (entries int, err error) {
	err = s.Each(func(_, _ []byte) error {
		entries++
		return nil
	})
	return entries, err
}

// WriteState stores sections in one new file, for [Log.Checkpoint]. Several nodes may call it
// at once. A section's data must be under 2 GiB.
func WriteState(ctx context.Context, s storage.Storage, epoch int64, sections []Section) (StateFile, error) {
	index := make([]storedSection, len(sections))
	for i, section := range sections {
		index[i] = storedSection{Table: section.Table, FromGroup: section.FromGroup, ToGroup: section.ToGroup, Length: new(uint32(len(section.Data)))}
	}
	content := newBuilder(stateMagic)
	if err := content.addCBOR(index); err != nil {
		return StateFile{}, fmt.Errorf("journal: cannot store an index of %d sections: %w", len(index), err)
	}
	for _, section := range sections {
		if err := content.addFrame(section.Data); err != nil {
			return StateFile{}, fmt.Errorf("journal: cannot store a section of table %d: %w; spread the state over more partitions",
				section.Table, err)
		}
	}
	name := newStateName(epoch)
	if err := (file{s, name}).put(ctx, content); err != nil {
		return StateFile{}, err
	}
	return StateFile{Name: name, Bytes: content.size}, nil
}

// ReadState returns the sections of a file, in the order they were written. They share one buffer.
func ReadState(ctx context.Context, s storage.Storage, f StateFile) ([]Section, error) {
	r, err := file{s, f.Name}.read(ctx, 0, -1)
	if err != nil {
		return nil, err
	}
	sections, err := r.sections()
	if err != nil {
		return nil, err
	}
	if r.offset != f.Bytes {
		return nil, r.corrupt(min(r.offset, f.Bytes), "it has %d bytes where the manifest says %d", r.offset, f.Bytes)
	}
	return sections, nil
}

// sections reads a whole state file.
func (r *reader) sections() ([]Section, error) {
	if err := r.header(stateMagic); err != nil {
		return nil, err
	}
	var index []storedSection
	if err := r.decode(&index); err != nil {
		return nil, err
	}
	sections := make([]Section, len(index))
	for i, stored := range index {
		offset := r.offset
		data, err := r.frame()
		if err != nil {
			return nil, err
		}
		sections[i] = Section{Table: stored.Table, FromGroup: stored.FromGroup, ToGroup: stored.ToGroup, Data: data}
		sections[i].Entries, err = sections[i].count()
		if err != nil {
			return nil, r.corrupt(offset, "%w", err)
		}
	}
	return sections, r.end()
}
