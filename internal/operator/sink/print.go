package sink

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/record"
)

// Print writes each batch's first n records, or all if n is 0. They are written as values of typ.
func Print(in *graph.Vertex, typ *raw.Type, n int) *graph.Vertex {
	spec := graph.Spec{Kind: "Print", Inputs: graph.Reading(in)}
	if n < 0 {
		spec.Faultf("%d records; use a positive number, or 0 for all", n)
	}
	if n != 0 { // otherwise only text travels
		spec.Sends = []engine.Cargo{{Type: typ}}
	}
	appendLines := record.Lines(typ)
	return output(spec, func(ctx context.Context, c *graph.Context, b *graph.Batch) error {
		pages, err := render(ctx, c.Op, b.Inputs[0], n, appendLines)
		if err != nil || c.Env.Self() != 0 {
			return err
		}
		return printBatch(c.Stdout, b.Time, pages)
	})
}

// pageSize is about how much text a worker gathers before it starts another buffer.
const pageSize = 128 << 10

// render returns the lines to print, in pages. When all records are wanted, the workers share the work.
func render(ctx context.Context, op *engine.Op, d *engine.Data, n int, appendLines func([]byte, raw.Slice) []byte) ([][]byte, error) {
	if n > 0 {
		records, err := engine.Take(ctx, op, d, max(n, n+1)) // one more shows that there are more
		text := appendLines(nil, d.Type.Cut(records, 0, min(n, records.Len)))
		if records.Len > n {
			text = append(text, "...\n"...)
		}
		return [][]byte{text}, err
	}
	text := engine.PerPartition(op, d, raw.TypeFor[[]byte](), func() engine.Summarizer {
		pages := [][]byte{nil}
		step := func(chunk raw.Slice) {
			if len(pages[len(pages)-1]) >= pageSize {
				pages = append(pages, make([]byte, 0, pageSize+pageSize/8))
			}
			pages[len(pages)-1] = appendLines(pages[len(pages)-1], chunk)
		}
		return engine.Summarizer{Step: step, Finish: func() raw.Slice { return raw.Erase(pages) }}
	})
	pages, err := engine.CollectHere(ctx, op, engine.ToLeader(op, text))
	return raw.As[[]byte](pages), err
}

// printing keeps the batches of two jobs in one process apart on the standard output.
var printing sync.Mutex

func printBatch(out io.Writer, t graph.Time, pages [][]byte) error {
	if out == nil {
		out = os.Stdout
		printing.Lock()
		defer printing.Unlock()
	}
	const rule = "-------------------------------------------"
	text := fmt.Appendf(nil, "%s\nTime: %d ms\n%[1]s\n", rule, t)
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
