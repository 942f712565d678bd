package conformance

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// move is a few ops, and the type that they yield; "" keeps the type. The ops' timing, second stream
// and tables are drawn later. No move's result depends on order or partitioning.
type move struct {
	to  string
	ops []Op
}

func moves(to, op string, fns ...string) []move {
	return each(fns, func(fn string) move { return move{to, []Op{{Op: op, Fn: fn}}} })
}

func moveOf(to string, ops ...Op) []move { return []move{{to, ops}} }

var reducers = []string{"sum", "min", "max", "xor"}

var anyTypeMoves = slices.Concat(
	moveOf("", Op{Op: "repartition"}), moveOf("", Op{Op: "cache"}), moveOf("", Op{Op: "glom", Then: "flatten"}),
	moveOf("", Op{Op: "union"}), moveOf("", Op{Op: "window"}),
	moves("", "transform", "distinct"), moves("", "transformWith", "intersection"),
	moveOf("int", Op{Op: "count"}), moveOf("int", Op{Op: "countByWindow"}),
)

var typedMoves = map[string][]move{
	"str": slices.Concat(
		moves("", "map", "upper"), moves("", "flatMap", "words"), moves("", "mapPartitions", "words"), moves("", "filter", "short"),
		moves("int", "map", "len"), moves("pair", "map", "pair_one"), moves("pair", "transform", "sort_zipWithIndex"),
		moveOf("pair", Op{Op: "countByValue"}), moveOf("pair", Op{Op: "countByValueAndWindow"}),
	),
	"int": slices.Concat(
		moves("", "map", "neg", "mod3"), moves("", "flatMap", "run"), moves("", "filter", "even", "positive"),
		moves("", "reduce", reducers...), moves("", "reduceByWindow", reducers...), moves("", "transform", "add_time"),
		moveOf("", Op{Op: "reduceByWindow", Fn: "sum", Inverse: "sub"}),
		moves("str", "map", "decimal"), moves("pair", "map", "key_mod3", "key_mod3", "key_mod3"),
		moveOf("pair", Op{Op: "countByValueAndWindow", Then: "decimal_key"}),
	),
	"pair": slices.Concat(
		moves("", "map", "swap"), moves("str", "map", "key"), moves("int", "map", "value"),
		moves("", "flatMap", "with_total"), moves("", "filter", "key_short", "value_positive"),
		moves("", "mapValues", "abs1"), moves("", "flatMapValues", "run"),
		moves("", "reduceByKey", "sum", "max"), moves("", "reduceByKeyAndWindow", "sum", "min"), moveOf("", Op{Op: "combineByKey"}),
		moveOf("", Op{Op: "reduceByKeyAndWindow", Fn: "xor", Inverse: "xor"}),
		moveOf("", Op{Op: "reduceByKeyAndWindow", Fn: "sum", Inverse: "sub", Filter: "value_positive"}),
		moves("", "transform", "aggregateByKey", "foldByKey", "join_static", "sortByKey"), moves("", "transformWith", "subtractByKey"),
		each([]string{"groupByKey", "groupByKeyAndWindow", "cogroup", "join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin"},
			func(op string) move { return move{"", []Op{{Op: op, Then: "weigh"}}} }),
		moves("", "updateStateByKey", "total", "total_while_positive", "idle_age"), moves("", "mapWithState", "count_to_3", "first_seen"),
		moveOf("", Op{Op: "reduceByKey", Fn: "sum"}, Op{Op: "mapWithState", Fn: "running_sum"}),
	),
}

// composer draws a well-typed case.
type composer struct {
	t *rapid.T
	c Case
}

var (
	keys    = rapid.SampledFrom([]string{"", "a", "b", "oat", "水車", "a key too long to be packed"})
	numbers = rapid.Int64Range(-9, 14)
	entries = rapid.Custom(func(t *rapid.T) Entry { return Entry{Key: keys.Draw(t, "key"), Value: numbers.Draw(t, "value")} })
	records = map[string]*rapid.Generator[any]{"str": keys.AsAny(), "int": numbers.AsAny(), "pair": entries.AsAny()}
)

func drawCase(t *rapid.T) Case {
	d := &composer{t, Case{Name: "drawn", BatchMS: 100, Batches: rapid.IntRange(6, 14).Draw(t, "batches"), Inputs: map[string]Input{}}}
	kind, slide := rapid.SampledFrom([]string{"pair", "int", "str"}).Draw(t, "type"), d.c.BatchMS
	d.input(kind)
	for range d.between(1, 4) {
		// rapid favours small numbers, and so the first moves of a list, unless the number is scrambled.
		choices := slices.Concat(typedMoves[kind], anyTypeMoves)
		m := choices[rapid.Uint64().Draw(t, "move")*0x9e3779b97f4a7c15>>32%uint64(len(choices))]
		for _, op := range m.ops {
			op = d.complete(op, kind, slide)
			d.c.Pipeline, slide = append(d.c.Pipeline, op), op.slide(slide)
		}
		if m.to != "" {
			kind = m.to
		}
	}
	return d.c
}

func (d *composer) between(low, high int64) int64 { return rapid.Int64Range(low, high).Draw(d.t, "n") }

func (d *composer) input(kind string) (name string) {
	name = string(rune('a' + len(d.c.Inputs)))
	batches := rapid.SliceOfN(rapid.SliceOfN(records[kind], 0, 6), d.c.Batches, d.c.Batches).Draw(d.t, name)
	d.c.Inputs[name] = Input{kind, must(json.Marshal(batches))}
	return name
}

func (d *composer) complete(op Op, kind string, slide int64) Op {
	table := rapid.SliceOfNDistinct(entries, 0, 3, func(e Entry) string { return e.Key })
	switch op.Op {
	case "repartition":
		op.N = int(d.between(1, 7))
	case "window", "countByWindow", "countByValueAndWindow", "reduceByWindow", "reduceByKeyAndWindow", "groupByKeyAndWindow":
		op.WindowMS, op.SlideMS = d.between(1, 6)*slide, new(d.between(1, 4)*slide)
	case "union", "transformWith", "cogroup", "join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin":
		if op.With = (&Branch{Input: "a"}); d.c.Inputs["a"].Type != kind || d.between(0, 2) > 0 {
			op.With.Input = d.input(kind)
		}
		if slide != d.c.BatchMS {
			op.With.Pipeline = []Op{{Op: "window", WindowMS: d.between(1, 3) * d.c.BatchMS, SlideMS: &slide}}
		}
	case "transform":
		op.Table = rapid.SliceOfN(entries, 0, 5).Draw(d.t, "table")
	case "mapWithState":
		op.TimeoutMS, op.CheckpointMS, op.Snapshots = d.between(0, 5)*slide/2, d.between(1, 3)*slide, d.between(0, 1) == 1
		fallthrough
	case "updateStateByKey":
		op.Initial = table.Draw(d.t, "initial")
	}
	return op
}

func TestRandomPipelinesAgreeWithTheModel(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		c := drawCase(t)
		p := streamtest.New(c.Interval(), dstream.WithWorkers(rapid.IntRange(1, 5).Draw(t, "workers")))
		run, err := c.Build(p.Context())
		require.NoError(t, err)
		require.NoError(t, p.Run(c.Batches))
		require.NoError(t, run.Check(nil), text(c))
	})
}

func TestRandomPipelinesAgreeWithTheModelAcrossACrash(t *testing.T) {
	dirs := t.TempDir()
	seeded.Check(t, func(t *rapid.T) {
		c, workers := drawCase(t), rapid.IntRange(1, 4)
		p := streamtest.New(c.Interval(), dstream.WithWorkers(workers.Draw(t, "workers")), dstream.WithCheckpoint(must(os.MkdirTemp(dirs, ""))))
		first, err := c.Build(p.Context())
		require.NoError(t, err)
		crash := rapid.IntRange(1, c.Batches).Draw(t, "crash")
		require.NoError(t, p.Advance(crash-1))
		require.NoError(t, p.CrashInBatch())

		p = p.Redeploy(dstream.WithWorkers(workers.Draw(t, "workers after")))
		second, err := c.Build(p.Context())
		require.NoError(t, err)
		second.batches = first.batches
		require.NoError(t, p.Run(c.Batches-crash))
		require.NoError(t, second.Check(nil), fmt.Sprint("crash in batch ", crash, ": ", text(c)))
	})
}
