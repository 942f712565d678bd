package amend_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type visit struct {
	Page string
	At   int64
}

// site has an operator of each kind of table, and keeps all that they put out.
type site struct {
	*streamtest.Pipeline
	store *memstore.Store
	out   []*streamtest.Recording[string]
}

func record[T any](s *site, results *dstream.DStream[T]) {
	s.out = append(s.out, streamtest.Record(dstream.Map(results, func(r T) string { return fmt.Sprint(r) })))
}

func newSite(t *testing.T) *site {
	s := &site{store: &memstore.Store{}}
	s.Pipeline = streamtest.New(time.Second, dstream.WithStorage(s.store), dstream.WithWorkers(3))
	visits := streamtest.Batches(s.Pipeline, []visit{{"a", 1}, {"b", 2}}, []visit{{"a", 3}, {"c\xff", 4}}, []visit{{"a", 3}, {"b", 5}, {"b", 20}, {"b", 21}})
	page := func(v visit) string { return v.Page }
	timed, _ := eventtime.Assign(visits, func(v visit) time.Time { return time.Unix(v.At, 0) }, eventtime.WithLateness(5*time.Second))
	record(s, eventtime.Count(timed, page, eventtime.Tumbling(10*time.Second)).Named("counts").Records())
	record(s, eventtime.Deduplicate(timed, page, 5*time.Second).Records())
	record(s, eventtime.Process(timed, page, func(k *eventtime.Keyed[string, []int64, []int64], v visit) {
		seen, _ := k.Get()
		k.Update(append(seen, v.At))
		k.Emit(append(seen, v.At))
	}, nil).Records())
	record(s, dstream.Window(visits, 3*time.Second, time.Second))
	require.NoError(t, s.Run(2))
	return s
}

func (s *site) results(t *testing.T) (last [][]string) {
	require.NoError(t, s.Run(1))
	for _, out := range s.out {
		last = append(last, out.Batches()[2])
	}
	return last
}

func repairState(ctx context.Context, s storage.Storage, operator string, change func(*amend.State) error) error {
	_, err := amend.Repair(ctx, s, func(time.Duration) {}, func(e *amend.Editor) error {
		state, err := e.State(operator)
		if err != nil {
			return err
		}
		return change(state)
	})
	return err
}

func dumpOf(t *testing.T, s storage.Storage, operator string) string {
	r, err := journal.RecoverExisting(t.Context(), s)
	require.NoError(t, err)
	state, err := amend.Edit(s, r).State(operator)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, state.Dump(t.Context(), &out))
	return out.String()
}

func load(ctx context.Context, s storage.Storage, operator, text string) error {
	return repairState(ctx, s, operator, func(state *amend.State) error { return state.Load(ctx, strings.NewReader(text)) })
}

func TestLoadingEveryOperatorsDumpChangesNoResult(t *testing.T) {
	s := newSite(t)
	for _, operator := range []string{"Queue", "Assign", "counts", "Deduplicate", "Process", "Window"} {
		require.NoError(t, load(t.Context(), s.store, operator, dumpOf(t, s.store, operator)))
	}
	assert.Equal(t, newSite(t).results(t), s.results(t))
}

func TestOneKeyOfAnEventTimeOperatorIsRepaired(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	require.NoError(t, repairState(ctx, s.store, "counts", func(state *amend.State) error {
		lines, err := state.Get(ctx, "a")
		assert.Equal(t, `{"table":"panes","key":["a",0,0],"value":{"End":10000000000,"Acc":2}}`+"\n", string(lines))
		return errors.Join(err, state.Put(ctx, "", `["a",0,0]`, `{"Acc":70}`), state.Remove(ctx, `{"$cbor":"YmP/"}`))
	}))
	require.NoError(t, repairState(ctx, s.store, "Process", func(state *amend.State) error {
		return errors.Join(state.Remove(ctx, "a"), state.Put(ctx, "", "b", `{"State":[9]}`))
	}))
	results := s.results(t)
	assert.Len(t, results[0], 2)
	assert.Contains(t, fmt.Sprint(results[0]), "71")
	assert.Subset(t, results[2], []string{"[3]", "[9 5]"})
	assert.ErrorContains(t, repairState(ctx, s.store, "Window", func(state *amend.State) error { return state.Remove(ctx, "a") }), "use dump and load")
}

func TestDumpLoadsAsEditorsSaveItOrIsRefusedByLine(t *testing.T) {
	s := newSite(t)
	dump := dumpOf(t, s.store, "Deduplicate")
	for _, saved := range []string{"\uFEFF" + dump, strings.ReplaceAll(dump, "\n", "\r\n"), strings.TrimSpace(dump), strings.ReplaceAll(dump, "\n", "\n \n")} {
		require.NoError(t, load(t.Context(), s.store, "Deduplicate", saved))
		assert.Equal(t, dump, dumpOf(t, s.store, "Deduplicate"))
	}
	for text, want := range map[string]string{
		"":                "has no entries",
		"State:\n" + dump: "line 1: each line must be one JSON object",
		dump + dump:       "line 4: the key \"a\" is in line 1 too",
		"\xff\xfe{\x00":   "UTF-16",
		dump + `{"table":"id","key":"d","value":1}`:    `line 4: "Deduplicate" has no table "id"`,
		dump + `{"table":"ids","key":"d","value":"1"}`: "line 4: the value",
		dump + `{"table":"ids","key":"d"}`:             "line 4: each line must",
	} {
		assert.ErrorContains(t, load(t.Context(), s.store, "Deduplicate", text), want)
		assert.Equal(t, dump, dumpOf(t, s.store, "Deduplicate"))
	}
}

func TestRepairThatIsKilledHappensWhollyOrNotAtAll(t *testing.T) {
	s := newSite(t)
	before, after := dumpOf(t, s.store, "Deduplicate"), `{"table":"ids","key":"z","value":1}`+"\n"
	for calls, done := int64(0), false; !done; calls++ {
		var made atomic.Int64
		dying := memstore.Link{Store: s.store, Around: func(_ context.Context, _ memstore.Call, do func() error) error {
			if made.Add(1) > calls {
				return errors.New("killed")
			}
			return do()
		}}
		_ = load(t.Context(), dying, "Deduplicate", after)
		require.NoError(t, journal.Verify(t.Context(), s.store, nil))
		now := dumpOf(t, s.store, "Deduplicate")
		require.Contains(t, []string{before, after}, now)
		done = now == after
	}
}

func TestRepairRefusesAJobThatHoldsNoLockButWrites(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.Start())
	_, err := amend.Repair(t.Context(), s.store, func(time.Duration) { require.NoError(t, s.Advance(3)) }, func(e *amend.Editor) error { return e.Drop("counts") })
	require.ErrorIs(t, err, amend.ErrRunning)
	assert.NoError(t, s.Run(1))
}

func TestPutReplacesAllPartsOfALargeAccumulator(t *testing.T) {
	store, ctx := &memstore.Store{}, t.Context()
	p := streamtest.New(time.Second, dstream.WithStorage(store))
	visits := streamtest.Batches(p, []visit{{strings.Repeat("x", 4000), 1}}, []visit{{"y", 2}}, []visit{{"z", 3}, {"", 20}, {"", 21}})
	timed, _ := eventtime.Assign(visits, func(v visit) time.Time { return time.Unix(v.At, 0) })
	joined := eventtime.Reduce(timed, func(visit) int { return 0 }, eventtime.Tumbling(10*time.Second),
		func(a, b visit) visit { return visit{Page: a.Page + b.Page} })
	results := streamtest.Record(joined.Named("pages").Records())
	require.NoError(t, p.Run(2))
	require.Equal(t, 2, strings.Count(dumpOf(t, store, "pages"), `"panes"`))

	require.NoError(t, repairState(ctx, store, "pages", func(state *amend.State) error {
		return state.Put(ctx, "", "[0,0,0]", `{"Acc":{"Value":{"Page":"mended"},"Valid":true}}`)
	}))
	require.NoError(t, p.Run(1))
	assert.Equal(t, "mendedz", results.Records()[0].Value.Page)
}

func TestRemoveClearsTheCollectionsOfAKey(t *testing.T) {
	store, ctx := &memstore.Store{}, t.Context()
	p, seen := streamtest.New(time.Second, dstream.WithStorage(store)), dstream.NewMapState[int, bool]("seen", 0)
	pairs := streamtest.Batches(p, []dstream.Pair[string, int]{dstream.KV("a", 1), dstream.KV("a", 2), dstream.KV("b", 1)},
		[]dstream.Pair[string, int]{dstream.KV("a", 2), dstream.KV("b", 2)})
	sizes, _ := dstream.MapWithState(pairs, func(key string, n int, state *dstream.State[bool]) (string, bool) {
		seen.Put(state, n, true)
		return fmt.Sprint(key, seen.Len(state)), true
	}, dstream.WithCollections(seen))
	results := streamtest.Record(sizes.Named("sizes"))
	require.NoError(t, p.Run(1))
	require.NoError(t, repairState(ctx, store, "sizes", func(state *amend.State) error { return state.Remove(ctx, "a") }))
	require.NoError(t, p.Run(1))
	assert.ElementsMatch(t, []string{"a1", "b2"}, results.Batches()[1])
}
