package graph

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// program is a source, an operator with state and a sink.
type program struct {
	interval               time.Duration
	source, operator, sink string
	kind, settings         string
	key                    *table.Key
	value                  *raw.Type
}

func firstVersion() program {
	return program{
		interval: time.Second, source: "in", operator: "totals", sink: "out", kind: "MapWithState", settings: "a width of 1m",
		key: table.KeyFor[string](), value: raw.TypeFor[struct{ Sum int32 }](),
	}
}

func (p program) freeze(t *testing.T) *Graph {
	b := &Builder{Terms: Terms{Interval: p.interval, Durable: true}}
	records := raw.TypeFor[string]()
	source := b.Add(Spec{Kind: "Push", Type: records, Source: &Source{}, Tables: []state.Spec{{Name: RecordsTable, Shape: state.TypeShape, Value: records}}})
	operator := Add(Spec{Kind: p.kind, Settings: p.settings, Inputs: Reading(source), Tables: []state.Spec{{Name: "state", Key: p.key, Value: p.value}}})
	sink := Add(Spec{Kind: "WriteTo", Output: true, Inputs: Reading(operator), Tables: []state.Spec{state.NotesSpec(LedgerTable, raw.TypeFor[int64]())}})
	source.Rename(p.source)
	operator.Rename(p.operator)
	sink.Rename(p.sink)
	g := b.Freeze()
	require.NoError(t, b.Faults())
	return g
}

func TestWhichChangesAnUpgradeTakes(t *testing.T) {
	type wider struct{ Count, Sum int64 }
	for name, c := range map[string]struct {
		change  func(*program)
		crashed bool // a batch with input is to be replayed
		drop    []string
		refusal string
	}{
		"none":                              {change: func(*program) {}, crashed: true},
		"a wider value":                     {change: func(p *program) { p.value = raw.TypeFor[wider]() }},
		"another value":                     {change: func(p *program) { p.value = raw.TypeFor[string]() }, refusal: "has changed the type of its state"},
		"another key":                       {change: func(p *program) { p.key = table.KeyFor[int]() }, refusal: "had keys of type"},
		"another kind":                      {change: func(p *program) { p.kind = "Process" }, refusal: "was a MapWithState and is now a Process"},
		"other settings":                    {change: func(p *program) { p.settings = "a width of 2m" }, refusal: "had a width of 1m"},
		"a renamed operator":                {change: func(p *program) { p.operator = "sums" }, refusal: `"totals" is gone`},
		"dropped state":                     {change: func(p *program) { p.operator = "sums" }, drop: []string{"totals"}},
		"a renamed source":                  {change: func(p *program) { p.source = "input" }},
		"a renamed source with input":       {change: func(p *program) { p.source = "input" }, crashed: true, refusal: "finish its logged input"},
		"a renamed sink":                    {change: func(p *program) { p.sink = "output" }},
		"a renamed sink that may be ahead":  {change: func(p *program) { p.sink = "output" }, crashed: true, refusal: "would write it again"},
		"a new sink in the place of an old": {change: func(p *program) { p.sink = "output" }, crashed: true, drop: []string{"out"}},
	} {
		t.Run(name, func(t *testing.T) {
			version, plan := firstVersion(), &Plan{Manifest: journal.Manifest{Interval: 1000}}
			_, err := plan.Upgrade(version.freeze(t), nil)
			require.NoError(t, err)
			stored := plan.TableIDs("totals")
			if c.crashed {
				plan.Batches = []messages.Batch{{Time: 1000, Blocks: []messages.ReceivedBlockInfo{{ID: messages.BlockID{Stream: "in"}}}}}
			}

			c.change(&version)
			dropped, err := plan.Upgrade(version.freeze(t), c.drop)
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.drop, dropped)
			if version.operator == "totals" {
				require.Equal(t, stored, plan.TableIDs("totals"))
			} else {
				require.NotEqual(t, stored, plan.TableIDs(version.operator))
			}
		})
	}
}
