package lake

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/millrace/millrace/dstream"
)

// A segment holds what one call of Stage was given, however many partitions that has. It is an index
// and then the pieces, in the order of their folders. For each piece the index has, as signed varints:
//
//	| length of the folder | the folder's bytes | end of the partition | length of the piece | its CRC-32C |
//
// The segment's ticket has the version, and the index's length and checksum. A segment that a crash has
// cut short has no ticket.
const version = 1

// voidSegment is the whole content of a file that stands in for a segment whose rows are not to be written.
const voidSegment = "void\n"

const (
	// A piece has at most pieceRows rows. Files are cut between pieces.
	pieceRows = 2048
	// A ticket has the sizes of so many of its partitions, which is enough to see a large file coming.
	largestKept = 32
)

// ticket is one of three things, and is stored in checkpoints.
type ticket struct {
	Version int

	// An open segment.
	Segment  string
	Layout   string // of its pieces
	Time     int64  // of its batch, in Unix milliseconds
	Size     int64
	Index    int64 // the length of its index
	IndexSum uint32
	Pieces   int
	Folders  int
	Largest  map[string]int64 // bytes, by folder

	// The open partitions that have all their files, and wait for the watermark: their ends, by folder.
	Waiting map[string]int64
	// Due is, for both kinds of open ticket, the next end that the watermark will pass, in Unix seconds.
	Due int64

	// What is ready to be committed.
	Files    []move
	Spent    []string // segments
	Complete []string // folders
}

type move struct{ From, To string }

// piece is an entry of an index.
type piece struct {
	folder         string
	end            int64
	segment        *segment
	offset, length int64
	sum            uint32
}

// stagingFolder returns the folder of an output's own files.
func stagingFolder(turn dstream.Turn) string { return "_staging/output=" + escape(turn.Output) }

// stagedName returns a new name. No reader's pattern, such as **/*.parquet, matches it.
func stagedName(turn dstream.Turn, kind string) string {
	return fmt.Sprintf("%s/%d.%s.%s", stagingFolder(turn), turn.Epoch, rand.Text(), kind)
}

// buffers are for segments on their way out.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *sink[T]) Stage(ctx context.Context, turn dstream.Turn, rows []T) (ticket, error) {
	groups, err := split(s.partitions, rows)
	if err != nil {
		return ticket{}, dstream.Permanent(err)
	}
	var gathered []T
	return s.stage(ctx, turn, groups, func(dst []byte, runs []run) ([]byte, error) {
		if len(runs) == 1 {
			return s.format.Stage(dst, rows[runs[0].from:runs[0].to])
		}
		gathered = gathered[:0]
		for _, r := range runs {
			gathered = append(gathered, rows[r.from:r.to]...)
		}
		return s.format.Stage(dst, gathered)
	})
}

func (s *store) stage(ctx context.Context, turn dstream.Turn, groups []*group, encode func([]byte, []run) ([]byte, error)) (_ ticket, err error) {
	if s.marks && !turn.EventTime {
		return ticket{}, dstream.Permanent(errors.New("there is no watermark for MarkComplete to follow; write the Records of a stream of package eventtime"))
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	t := ticket{Version: version, Segment: stagedName(turn, "rows"), Layout: s.assembler.Layout(), Time: turn.Time.UnixMilli(), Due: never}
	var index []byte
	data, sizes := (*buffer)[:0], map[string]int64{}
	for _, g := range groups {
		for len(g.runs) > 0 {
			from := len(data)
			data, err = encode(data, g.take())
			if err != nil {
				return ticket{}, dstream.Permanent(err)
			}
			index = appendEntry(index, piece{folder: g.folder, end: g.end, length: int64(len(data) - from), sum: checksum(data[from:])})
			sizes[g.folder] += int64(len(data) - from)
			t.Pieces++
		}
		if s.marks && !passed(turn, g.end) {
			t.Due = min(t.Due, g.end)
		}
	}
	*buffer = data
	t.Size, t.Index, t.IndexSum = int64(len(index)+len(data)), int64(len(index)), checksum(index)
	t.Folders, t.Largest = len(sizes), largest(sizes)
	return t, s.put(ctx, t.Segment, index, data)
}

// put leaves no part of a file behind for each try, which would keep a full disk full.
func (s *store) put(ctx context.Context, name string, data ...[]byte) error {
	err := s.place.Put(ctx, name, data...)
	if err != nil {
		_ = s.place.Delete(ctx, name) // if it stays, the next start finds it
	}
	return err
}

// take removes and returns the runs of the next piece.
func (g *group) take() []run {
	n, rows := 0, 0
	for n < len(g.runs) && rows+g.runs[n].to-g.runs[n].from <= pieceRows {
		rows += g.runs[n].to - g.runs[n].from
		n++
	}
	if n == 0 {
		g.runs[0].from += pieceRows
		return []run{{g.runs[0].from - pieceRows, g.runs[0].from}}
	}
	taken := g.runs[:n]
	g.runs = g.runs[n:]
	return taken
}

func largest(sizes map[string]int64) map[string]int64 {
	folders := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	kept := map[string]int64{}
	for _, folder := range folders[:min(len(folders), largestKept)] {
		kept[folder] = sizes[folder]
	}
	return kept
}

// passed reports whether the watermark has reached end.
func passed(turn dstream.Turn, end int64) bool {
	return !turn.Watermark.IsZero() && turn.Watermark.Unix() >= end
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func appendEntry(index []byte, p piece) []byte {
	index = append(binary.AppendVarint(index, int64(len(p.folder))), p.folder...)
	for _, n := range []int64{p.end, p.length, int64(p.sum)} {
		index = binary.AppendVarint(index, n)
	}
	return index
}

// segment is an open one that is being read back.
type segment struct {
	ticket
	head []byte // the index, or all of a small segment; nil if it is void
}

// pieces returns the entries of the index, whose checksum has been checked.
func (s *segment) pieces() (all []piece) {
	if s.head == nil {
		return nil
	}
	index, offset := s.head[:s.Index], s.Index
	next := func() int64 {
		n, size := binary.Varint(index)
		index = index[size:]
		return n
	}
	for len(index) > 0 {
		n := next()
		p := piece{folder: string(index[:n]), segment: s, offset: offset}
		index = index[n:]
		p.end, p.length, p.sum = next(), next(), uint32(next())
		all, offset = append(all, p), offset+p.length
	}
	return all
}
