package lake

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/dstream"
)

// What one worker's open files may cost, however many partitions they have.
const (
	mostSegments = 4096     // each is a ticket in the checkpoint
	mostPieces   = 1 << 19  // their index is in memory during a roll
	waveSize     = 32 << 20 // the bytes of segments that are in memory at a time
	mostRequests = 16       // to the place at a time
	smallOutput  = 1 << 20  // such files are stored while the next is assembled
)

// assembler is the part of a [Format] that does not depend on the type of the rows.
type assembler interface {
	Extension() string
	Layout() string
	Assemble(w io.Writer, pieces iter.Seq[[]byte]) error
}

// Roll finishes all of a worker's open files together, so that every segment is read once and then spent.
func (s *store) Roll(ctx context.Context, turn dstream.Turn, open []ticket) (ready, kept []ticket, err error) {
	if !s.isDue(turn, open) {
		return nil, nil, nil
	}
	done, waiting := ticket{Version: version}, ticket{Version: version, Waiting: map[string]int64{}, Due: never}
	var segments []*segment
	for _, t := range open {
		maps.Copy(waiting.Waiting, t.Waiting)
		if t.Segment != "" {
			segments, done.Spent = append(segments, &segment{ticket: t}), append(done.Spent, t.Segment)
		}
	}
	pieces, err := s.readIndexes(ctx, segments)
	if err != nil {
		return nil, nil, err
	}
	done.Files, err = s.assembleAll(ctx, turn, pieces)
	if err != nil || !s.marks {
		return []ticket{done}, nil, err
	}
	for _, p := range pieces {
		waiting.Waiting[p.folder] = p.end
	}
	for _, folder := range slices.Sorted(maps.Keys(waiting.Waiting)) {
		if end := waiting.Waiting[folder]; passed(turn, end) {
			done.Complete = append(done.Complete, folder)
			delete(waiting.Waiting, folder)
		} else {
			waiting.Due = min(waiting.Due, end)
		}
	}
	if len(waiting.Waiting) > 0 {
		kept = []ticket{waiting}
	}
	return []ticket{done}, kept, nil
}

// isDue reports whether it is time to roll. All workers see one watermark, so all that have rows of a
// partition roll in the batch that marks it complete. They share the times of their rolls by age too,
// since a batch waits for its slowest worker.
func (s *store) isDue(turn dstream.Turn, open []ticket) bool {
	pieces, sizes := 0, map[string]int64{}
	lastMultiple := turn.Time.Truncate(s.rollAge)
	for _, t := range open {
		if passed(turn, t.Due) || t.Segment != "" && (turn.Last || time.UnixMilli(t.Time).Before(lastMultiple)) {
			return true
		}
		pieces += t.Pieces
		for folder, size := range t.Largest {
			sizes[folder] += size
			if sizes[folder] >= s.rollSize {
				return true
			}
		}
	}
	return len(open) >= mostSegments || pieces >= mostPieces
}

// Measure returns how many files a worker has open, and their staged bytes. If a segment has more folders
// than its ticket names, there may be more files.
func (s *store) Measure(open []ticket) (files, bytes int64) {
	named := map[string]int64{}
	for _, t := range open {
		maps.Copy(named, t.Largest)
		files, bytes = max(files, int64(t.Folders)), bytes+t.Size
	}
	return max(files, int64(len(named))), bytes
}

// readIndexes returns the pieces of all segments, by folder and then in the order they were staged.
func (s *store) readIndexes(ctx context.Context, segments []*segment) (pieces []piece, _ error) {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(mostRequests)
	for _, seg := range segments {
		length := seg.Index
		if seg.Size <= waveSize/int64(len(segments)) {
			length = seg.Size
		}
		requests.Go(func() error {
			head, err := s.read(ctx, seg, 0, length)
			switch {
			case string(head) == voidSegment:
				return nil
			case err == nil && checksum(head[:seg.Index]) != seg.IndexSum:
				return s.lost(seg.Segment, "is damaged")
			}
			seg.head = head
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return nil, err
	}
	for _, seg := range segments {
		pieces = append(pieces, seg.pieces()...)
	}
	slices.SortStableFunc(pieces, func(a, b piece) int { return strings.Compare(a.folder, b.folder) })
	return pieces, nil
}

func (s *store) read(ctx context.Context, seg *segment, offset, length int64) ([]byte, error) {
	if offset+length <= int64(len(seg.head)) {
		return seg.head[offset : offset+length], nil
	}
	data, err := s.place.Get(ctx, seg.Segment, offset, length)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, s.lost(seg.Segment, "is missing")
	case err == nil && int64(len(data)) < length:
		return data, s.lost(seg.Segment, "is cut short")
	}
	return data, err
}

func (s *store) lost(name, how string) error {
	return dstream.Permanent(fmt.Errorf("%s holds rows that are in no file yet, and %s; restore it, or go on without them: "+
		"give the output another name, and its old one to WithDroppedState", locate(s.place, name), how))
}

// assembleAll stages the files of the pieces, and returns the names that they are to get.
func (s *store) assembleAll(ctx context.Context, turn dstream.Turn, pieces []piece) (files []move, err error) {
	stores, storing := errgroup.WithContext(ctx)
	stores.SetLimit(mostRequests)
	in := &waves{store: s, pieces: pieces}
	for file := range cutFiles(pieces, s.rollSize) {
		var out bytes.Buffer
		err = in.assemble(storing, &out, len(file))
		if err != nil {
			break
		}
		began := time.UnixMilli(file[0].segment.Time).UTC().Format("20060102T150405.000Z")
		m := move{stagedName(turn, "file"), fmt.Sprintf("%spart-%s-%s%s", file[0].folder, began, rand.Text()[:16], s.assembler.Extension())}
		files = append(files, m)
		if out.Len() <= smallOutput {
			stores.Go(func() error { return s.place.Put(storing, m.From, out.Bytes()) })
			continue
		}
		err = s.place.Put(storing, m.From, out.Bytes())
		if err != nil {
			break
		}
	}
	err = errors.Join(stores.Wait(), err)
	if err != nil {
		for _, m := range files {
			_ = s.place.Delete(ctx, m.From) // if it stays, the next start finds it
		}
	}
	return files, err
}

// cutFiles yields the pieces of each file. It cuts a folder's into equal parts of about size bytes or
// more, and under twice that, so that no small rest is left over.
func cutFiles(pieces []piece, size int64) iter.Seq[[]piece] {
	return func(yield func([]piece) bool) {
		for len(pieces) > 0 {
			var total, taken int64
			n := 0
			for ; n < len(pieces) && pieces[n].folder == pieces[0].folder; n++ {
				total += pieces[n].length
			}
			parts, from := max(total/size, 1), 0
			for i, p := range pieces[:n] {
				taken += p.length
				if i < n-1 && (parts == 1 || taken < total/parts) {
					continue
				}
				if !yield(pieces[from : i+1]) {
					return
				}
				total, taken, parts, from = total-taken, 0, parts-1, i+1
			}
			pieces = pieces[n:]
		}
	}
}

// waves reads pieces in order, many at a time. Segments are sorted as the pieces are, so a wave needs
// only one stretch of each.
type waves struct {
	*store
	pieces []piece  // not yet fetched
	ahead  [][]byte // fetched, and not yet handed out
}

// assemble writes the file of the next n pieces.
func (w *waves) assemble(ctx context.Context, out io.Writer, n int) (failure error) {
	err := w.assembler.Assemble(out, func(yield func([]byte) bool) {
		for range n {
			if len(w.ahead) == 0 {
				failure = w.fetch(ctx)
			}
			if failure != nil || !yield(w.ahead[0]) {
				return
			}
			w.ahead[0], w.ahead = nil, w.ahead[1:]
		}
	})
	if failure != nil {
		return failure
	}
	return dstream.Permanent(err)
}

func (w *waves) fetch(ctx context.Context) error {
	n, bySegment := 0, map[*segment][]int{}
	for size := int64(0); n < len(w.pieces) && size < waveSize; n++ {
		size += w.pieces[n].length
		bySegment[w.pieces[n].segment] = append(bySegment[w.pieces[n].segment], n)
	}
	wave := w.pieces[:n]
	w.pieces, w.ahead = w.pieces[n:], make([][]byte, n)
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(mostRequests)
	for seg, own := range bySegment {
		requests.Go(func() error {
			first, last := wave[own[0]], wave[own[len(own)-1]]
			data, err := w.read(ctx, seg, first.offset, last.offset+last.length-first.offset)
			if err != nil {
				return err
			}
			for _, i := range own {
				w.ahead[i] = data[wave[i].offset-first.offset:][:wave[i].length]
				if checksum(w.ahead[i]) != wave[i].sum {
					return w.lost(seg.Segment, "is damaged")
				}
			}
			return nil
		})
	}
	return requests.Wait()
}
