package journal

import (
	"cmp"
	"context"
	"slices"

	"github.com/millrace/millrace/internal/journal/storage"
)

const (
	// MaxSection is the size past which a section takes no further entry.
	MaxSection = 1 << 20
	// maxStateFile is the size past which a state file takes no further section.
	maxStateFile = 16 << 20
)

// WriteStateFiles stores sections in as many files as keep each to a bounded size, and returns those in order.
func WriteStateFiles(ctx context.Context, s storage.Storage, epoch int64, sections []Section) (files []StateFile, err error) {
	for sections = arrange(sections); len(sections) > 0; {
		n := 0
		for size := 0; n < len(sections) && size < maxStateFile; n++ {
			size += len(sections[n].Data)
		}
		file, err := WriteState(ctx, s, epoch, sections[:n])
		if err != nil {
			return nil, err
		}
		files, sections = append(files, file), sections[n:]
	}
	return files, nil
}

// arrange returns sections that have the same effect, in the order of their tables and key groups and with
// small ones joined, so that a reader finds its key groups in one place.
func arrange(sections []Section) (arranged []Section) {
	byTable := func(a, b Section) int { return cmp.Compare(a.Table, b.Table) }
	sections = slices.SortedStableFunc(slices.Values(sections), byTable)
	for len(sections) > 0 {
		n := 1
		for n < len(sections) && sections[n].Table == sections[0].Table {
			n++
		}
		arranged, sections = appendJoined(arranged, byGroup(sections[:n])), sections[n:]
	}
	return arranged
}

func sameGroups(a, b Section) bool { return a.FromGroup == b.FromGroup && a.ToGroup == b.ToGroup }

// byGroup sorts one table's sections, unless that could move an entry past another of the same key.
func byGroup(sections []Section) []Section {
	sorted := slices.SortedStableFunc(slices.Values(sections), func(a, b Section) int { return cmp.Compare(a.FromGroup, b.FromGroup) })
	for i := 1; i < len(sorted); i++ {
		if !sameGroups(sorted[i-1], sorted[i]) && sorted[i-1].ToGroup > sorted[i].FromGroup {
			return sections
		}
	}
	return sorted
}

// appendJoined appends one table's sections to dst, with neighbours of the same key groups as one.
func appendJoined(dst, sections []Section) []Section {
	for len(sections) > 0 {
		joined, pieces := sections[0], [][]byte{sections[0].Data}
		for size := len(joined.Data); len(pieces) < len(sections); {
			next := sections[len(pieces)]
			size += len(next.Data)
			if !sameGroups(joined, next) || size > MaxSection {
				break
			}
			pieces, joined.Entries = append(pieces, next.Data), joined.Entries+next.Entries
		}
		if len(pieces) > 1 {
			joined.Data = slices.Concat(pieces...)
		}
		dst, sections = append(dst, joined), sections[len(pieces):]
	}
	return dst
}
