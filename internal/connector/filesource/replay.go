package filesource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/internal/retry"
)

// parkTime is how long a compressed file stays open for a replay that may go on in it.
const parkTime = 30 * time.Second

// replayer reads spans again. It is safe for concurrent use.
type replayer struct {
	mu sync.Mutex
	// parked are compressed texts, each where a span ended. Without them every span of a replayed
	// batch would inflate its file from the start.
	parked []*text
	expiry *time.Timer

	numbers lineNumbers
}

// reread returns the lines of span from the first of the files that has them.
func (r *replayer) reread(ctx context.Context, cfg Config, span Span, paths ...string) ([]string, error) {
	var cause, passing error
	for _, path := range paths {
		runs, err := r.rereadFile(ctx, cfg, span, path)
		switch {
		case err == nil:
			return runs, nil
		case !errors.Is(err, errChanged) && !errors.Is(err, fs.ErrNotExist) && !isUnusable(err):
			passing = err
		case cause == nil:
			cause = err
		}
	}
	if passing != nil {
		return nil, passing
	}
	return nil, retry.Permanent(fmt.Errorf("an unfinished batch needs bytes %d to %d of %s: %w; put the file back as it was, "+
		"or give up the source's input and positions: name it anew with Named, and give its old name to WithDroppedState",
		span.From.Offset, span.To.Offset, paths[0], cause))
}

func (r *replayer) rereadFile(ctx context.Context, cfg Config, span Span, path string) (runs []string, err error) {
	if t := r.unpark(path, span.From); t != nil {
		runs, err = r.readSpan(ctx, cfg, span, t)
		if err == nil {
			return runs, nil
		}
	}
	t, err := openText(path)
	if err != nil {
		return nil, err
	}
	return r.readSpan(ctx, cfg, span, t)
}

// readSpan parks or closes t.
func (r *replayer) readSpan(ctx context.Context, cfg Config, span Span, t *text) (runs []string, err error) {
	defer func() {
		if err == nil && t.inflater != nil && !span.To.Done {
			r.park(t)
		} else {
			t.close()
		}
	}()
	t.limit = span.To.Offset
	if err := t.seek(ctx, span.From); err != nil {
		return nil, err
	}
	c := newCursor(t, lines.Options{MaxLine: cfg.Lines.MaxLine})
	for {
		run, err := c.next(0)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	if t.offset != span.To.Offset || t.sum != span.To.Sum {
		return nil, errChanged
	}
	last := c.reader.Flush()
	if last != "" {
		runs = append(runs, last)
	}
	return runs, nil
}

func (r *replayer) park(t *text) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.parked) >= 4*runtime.GOMAXPROCS(0) {
		r.parked[0].close()
		r.parked = slices.Delete(r.parked, 0, 1)
	}
	r.parked = append(r.parked, t)
	if r.expiry != nil {
		r.expiry.Stop()
	}
	r.expiry = time.AfterFunc(parkTime, func() { _ = r.Close() })
}

// unpark takes the text of path that is nearest before at, if there is one.
func (r *replayer) unpark(path string, at Position) (nearest *text) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.parked {
		if t.path == path && t.offset <= at.Offset && (nearest == nil || t.offset > nearest.offset) {
			nearest = t
		}
	}
	r.parked = slices.DeleteFunc(r.parked, func(t *text) bool { return t == nearest })
	return nearest
}

// Close closes the files that replays have left open. The source can be used again.
func (r *replayer) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.parked {
		t.close()
	}
	r.parked = nil
	if r.expiry != nil {
		r.expiry.Stop()
	}
	return nil
}
