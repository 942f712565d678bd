package filesource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
)

// Locate says which line of which file is number index, from 0, of those that span has. It returns "" if no file
// has that text any more.
func (d *Directory) Locate(ctx context.Context, span Span, index int) string {
	return d.numbers.locate(ctx, d.Config, span, index, filepath.Join(d.Path, span.Partition))
}

// Locate is as [Directory.Locate].
func (w *Whole) Locate(ctx context.Context, span Span, index int) string {
	return w.numbers.locate(ctx, w.Config, span, index, w.Path)
}

// Locate is as [Directory.Locate].
func (t *Tail) Locate(ctx context.Context, span Span, index int) string {
	return t.numbers.locate(ctx, t.Config, span, index, filesOfLog(t.Path)...)
}

// Locate is as [Directory.Locate].
func (t *Tails) Locate(ctx context.Context, span Span, index int) string {
	return t.numbers.locate(ctx, t.Config, span, index, filesOfLog(span.Partition)...)
}

// filesOfLog returns a log and the files that it was rotated to, the newest first.
func filesOfLog(path string) []string {
	files, _ := listFamily(path) // without them the log itself is tried
	paths := append(files.rotated().paths(), path)
	slices.Reverse(paths)
	return paths
}

// lineNumbers counts lines, which positions do not have. It remembers the latest spans, so that a file is counted
// from its start only once.
type lineNumbers struct {
	mu      sync.Mutex
	counted []countedSpan
}

const keptSpans = 64

type countedSpan struct {
	Span
	path    string
	before  int64   // the lines that end before the span
	dropped []int64 // the numbers of its lines that were too long to be records
}

func (n *lineNumbers) locate(ctx context.Context, cfg Config, span Span, index int, paths ...string) string {
	counted, found := n.count(ctx, cfg, span, paths)
	if !found {
		return ""
	}
	line := counted.before + int64(index) + 1
	for _, dropped := range counted.dropped {
		if dropped <= line {
			line++
		}
	}
	return fmt.Sprintf("line %d of %s", line, counted.path)
}

func (n *lineNumbers) count(ctx context.Context, cfg Config, span Span, paths []string) (countedSpan, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var nearest countedSpan
	for _, known := range n.counted {
		if known.Span == span {
			return known, true
		}
		if known.Partition == span.Partition && known.From.Head == span.From.Head &&
			known.From.Offset <= span.From.Offset && known.From.Offset > nearest.From.Offset {
			nearest = known
		}
	}
	for _, path := range paths {
		counted, err := countLines(ctx, path, nearest, span, cfg.Lines.MaxLine)
		if err != nil && nearest.From.Offset > 0 {
			counted, err = countLines(ctx, path, countedSpan{}, span, cfg.Lines.MaxLine)
		}
		if err == nil {
			n.counted = append(n.counted[max(len(n.counted)-keptSpans+1, 0):], counted)
			return counted, true
		}
	}
	return countedSpan{}, false
}

// countLines reads a file from the start of an earlier span to the end of span.
func countLines(ctx context.Context, path string, earlier countedSpan, span Span, maxLine int) (countedSpan, error) {
	counted := countedSpan{Span: span, path: path, before: earlier.before}
	t, err := openText(path)
	if err != nil {
		return counted, err
	}
	defer t.close()
	t.limit = span.To.Offset
	if err := t.seek(ctx, earlier.From); err != nil {
		return counted, err
	}
	line, length, afterCR := earlier.before, 0, earlier.From.AfterCR
	for buffer := make([]byte, 256<<10); err == nil; {
		var n int
		n, err = t.fetch(buffer)
		for i, b := range buffer[:n] {
			switch {
			case !isLineEnd(b):
				length++
			case b == '\r' || !afterCR:
				line++
				if t.offset+int64(i) < span.From.Offset {
					counted.before = line
				} else if maxLine > 0 && length > maxLine {
					counted.dropped = append(counted.dropped, line)
				}
				length = 0
			}
			afterCR = b == '\r'
		}
		t.absorb(buffer[:n])
		err = errors.Join(err, ctx.Err())
	}
	if errors.Is(err, io.EOF) && t.offset == span.To.Offset && t.sum == span.To.Sum {
		return counted, nil
	}
	return counted, errors.Join(errChanged, err)
}
