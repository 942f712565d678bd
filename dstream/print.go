package dstream

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/record"
)

// Print writes each batch's time and its first n records, or all of them if n is 0, in Spark's
// format. A record is written as fmt.Print would. See [WithStdout].
func (s *DStream[T]) Print(n int) *Output {
	o := newOutput(s, "Print", func(ctx context.Context, b *graph.Batch, op *engine.Op, d *engine.Data[T]) error {
		text, err := render(ctx, op, d, n)
		if err != nil || b.Env.Self() != 0 {
			return err
		}
		return printBatch(b, text)
	})
	if n < 0 {
		o.node.Faultf("%d records; use a positive number, or 0 for all", n)
	}
	if n == 0 {
		o.node.Sends = nil // only text travels
	}
	return o
}

// pageSize is about how much text a worker gathers before it starts another buffer.
const pageSize = 128 << 10

// render returns the lines to print, in pages. When all records are wanted, the workers share the work.
func render[T any](ctx context.Context, op *engine.Op, d *engine.Data[T], n int) ([][]byte, error) {
	if n == 0 {
		return engine.CollectOnLeader(ctx, op, engine.PerPartition(op, d, appendPages[T], func(pages [][]byte) [][]byte { return pages }))
	}
	records, err := engine.Take(ctx, op, d, max(n, n+1)) // one more shows that there are more
	text := record.AppendLines(nil, records[:min(n, len(records))])
	if len(records) > n {
		text = append(text, "...\n"...)
	}
	return [][]byte{text}, err
}

func appendPages[T any](pages [][]byte, chunk []T) [][]byte {
	if len(pages) == 0 {
		pages = append(pages, nil)
	} else if len(pages[len(pages)-1]) >= pageSize {
		pages = append(pages, make([]byte, 0, pageSize+pageSize/8))
	}
	pages[len(pages)-1] = record.AppendLines(pages[len(pages)-1], chunk)
	return pages
}

// printing keeps the batches of two jobs in one process apart on the standard output.
var printing sync.Mutex

func printBatch(b *graph.Batch, pages [][]byte) error {
	var out io.Writer = os.Stdout
	if b.Graph.Stdout != nil {
		out = b.Graph.Stdout
	} else {
		printing.Lock()
		defer printing.Unlock()
	}
	const rule = "-------------------------------------------"
	text := fmt.Appendf(nil, "%s\nTime: %d ms\n%[1]s\n", rule, b.Time)
	for _, page := range pages {
		// Small pages are joined, so that a small batch is one write.
		if len(text)+len(page) <= pageSize {
			text = append(text, page...)
			continue
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
		text = page
	}
	_, err := out.Write(append(text, '\n'))
	return err
}
