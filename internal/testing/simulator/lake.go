package simulator

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/simulator/program"
)

// Place implements [program.Outside]. The lake meets the store's faults, and is down when the sinks are.
func (p *process) Place() lake.Place {
	return memstore.Place{Link: memstore.Link{Store: &p.world.lake, Around: func(ctx context.Context, c memstore.Call, do func() error) error {
		if time.Now().Before(p.world.forecast().sinkDown) {
			return errInjected
		}
		return p.aroundStore(ctx, c, do)
	}}}
}

func (stillWorld) Place() lake.Place {
	return memstore.Place{Link: memstore.Slow(&memstore.Store{}, 0)}
}

// checkLake checks, after the last stop, that the finished files have each row of the sink beside them once.
func (w *world) checkLake() {
	var got, want []string
	for at, rows := range w.output.all() {
		for _, r := range rows {
			if at.output == w.program.Mirrored {
				want = append(want, program.Line(r)+"\n")
			}
		}
	}
	for name := range w.lake.Ages("") {
		if !strings.HasPrefix(name, "_staging/") {
			data, _ := w.lake.Get(context.Background(), name, 0, -1) // nothing is deleted any more
			got = slices.AppendSeq(got, strings.Lines(string(data)))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		w.failf("lake", "the files have %d rows, which are not the %d of %s", len(got), len(want), w.program.Mirrored)
	}
}
