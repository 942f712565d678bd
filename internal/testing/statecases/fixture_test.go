package statecases

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// runFixtureJob runs a batch for each word, with a map, a list and an accumulator of all words so far.
func runFixtureJob(t *testing.T, dir string, skip time.Duration, words ...string) []string {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(dir), dstream.WithWorkers(2))
	lines, in := dstream.NewPush[string](p.Context())
	timed, _ := eventtime.Assign(lines, func(string) time.Time { return time.Unix(0, 0) })
	set, list := dstream.NewMapState[string, int]("set", time.Hour), dstream.NewListState[string]("list", 0)
	collected := eventtime.Process(timed, eventtime.All, func(k *eventtime.Keyed[string, int, string], word string) {
		set.Put(k, word[:1], list.Len(k))
		list.Append(k, word[:1])
		text := "collected"
		for first, place := range set.All(k) {
			text += fmt.Sprint(" ", first, place, list.Get(k, place))
		}
		k.Emit(text)
	}, nil, eventtime.WithCollections(set, list))
	joined := eventtime.Reduce(timed, eventtime.All, eventtime.Tumbling(time.Hour), func(a, b string) string { return a + b }, eventtime.WithUpdates())
	out := streamtest.Record(collected.Records().Union(dstream.Map(joined.Records(), func(r eventtime.Result[string, string]) string {
		return "joined " + strings.ReplaceAll(r.Value, " ", "")
	})))
	require.NoError(t, p.Jump(skip))
	for _, word := range words {
		batch(t, p, in, word)
	}
	require.NoError(t, p.Crash())
	return out.Records()
}

// The fixture has run with the words "a" and 1,100 spaces, "b" and "c", so its window has two amendments.
func TestStoredCollectionsAndAmendmentsStayReadable(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v2")))
	assert.ElementsMatch(t, []string{"collected a3a b1b c2c", "joined abca"}, runFixtureJob(t, dir, 3*time.Second, "a"))
}
