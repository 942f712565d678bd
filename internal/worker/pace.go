package worker

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/intake"
)

// pace times this node's batches for its pacer, and says when input is held back.
type pace struct {
	*intake.Pacer
	waited     atomic.Int64 // nanoseconds that this batch has spent in exchanges with other nodes
	catchingUp atomic.Bool
	said       map[string]time.Time // when each notice was last logged; guarded by the worker's mu
}

// The reasons for which input waits.
const (
	catchingUp = "input waits for the next batch while the job runs missed ticks at which a window or timer is due"
	noRoom     = "input waits for room, because batches take it more slowly than it comes"
)

func (w *Worker) beginPacing() {
	// Spilling is there to take in bursts faster than they are computed.
	w.pace.Pacer = intake.NewPacer(w.Store.Budget, w.Graph.Interval, w.RateControl && w.SpillLimit == 0)
	w.pace.said = map[string]time.Time{}
	w.Store.Released = w.collectAfter
	w.Store.Budget.Stuck = func() { w.notice(noRoom) }
	if w.Exchange != nil {
		w.Env.Exchange = timedExchange{w.Exchange, w}
	}
}

// timedExchange measures how long this node waits for the others.
type timedExchange struct {
	engine.Exchange
	worker *Worker
}

func (e timedExchange) Swap(ctx context.Context, out [][]byte) ([][]byte, error) {
	start := e.worker.Clock.Now()
	in, err := e.Exchange.Swap(ctx, out)
	e.worker.pace.waited.Add(int64(e.worker.Clock.Now().Sub(start)))
	return in, err
}

func (w *Worker) beginLap(b *Batch) {
	w.pace.waited.Store(0)
	w.pace.catchingUp.Store(b.CatchingUp)
	if b.CatchingUp {
		w.notice(catchingUp, "behind", b.Delay.Round(time.Millisecond))
	} else {
		w.pace.Begin()
	}
}

func (w *Worker) endLap(b *Batch) {
	if b.CatchingUp {
		return
	}
	lap := intake.Lap{Took: w.Clock.Now().Sub(b.started), Waited: time.Duration(w.pace.waited.Load()), Delay: b.Delay, Heap: heapBytes(liveHeap)}
	for _, block := range b.Batch.Blocks {
		if block.Node == w.Env.Self() {
			lap.Bytes += block.Bytes
		}
	}
	b.Starved = w.pace.End(lap)
	if b.Starved {
		w.notice("the byte budget limits the input rate; raise it with WithMemory, shorten the interval, or use WithSpill",
			"budget", humanize.IBytes(uint64(w.Memory)), "interval", w.Graph.Interval)
	}
}

// notice logs a message, at most once a minute.
func (w *Worker) notice(message string, args ...any) {
	now, due := w.Clock.Now(), false
	w.locked(func() {
		last, said := w.pace.said[message]
		due = !said || now.Sub(last) >= time.Minute
		if due {
			w.pace.said[message] = now
		}
	})
	if due {
		w.Logger.Info(message, args...)
	}
}

// Holding says why input is being held back, or returns "".
func (w *Worker) Holding() string {
	switch {
	case w.pace.catchingUp.Load():
		return catchingUp
	case w.Store.Budget.Holding():
		return noRoom
	}
	return ""
}
