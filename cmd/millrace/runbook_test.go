package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// runbook runs the commands of docs/operations.md in a directory of its own, beside a job that reads a log of words.
type runbook struct {
	t       *testing.T
	page    string
	words   []string // one for each second, from 03:00 less two seconds
	now     time.Duration
	written []string
	last    map[string]dstream.Commit
	log     strings.Builder
}

func newRunbook(t *testing.T) *runbook {
	page, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	return &runbook{t: t, page: string(page), last: map[string]dstream.Commit{}}
}

var (
	shellBlock = regexp.MustCompile("(?s)```sh\r?\n(.*?)```")
	shellWord  = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)
)

// follow runs the commands of one block, from 0, under a heading, and returns what they have printed.
func (r *runbook) follow(heading string, block int) (printed string) {
	_, section, found := strings.Cut(r.page, "\n## "+heading+"\n")
	require.True(r.t, found, heading)
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(shellBlock.FindAllStringSubmatch(section, -1)[block][1]) {
		line, file, redirected := strings.Cut(strings.TrimSpace(line), " > ")
		var args []string
		for _, word := range shellWord.FindAllStringSubmatch(line, -1) {
			args = append(args, word[1]+word[2]+word[3])
		}
		switch args[0] {
		case "mv":
			require.NoError(r.t, os.Rename(args[1], args[2]))
		case "rm":
			require.NoError(r.t, os.RemoveAll(args[2]))
		default:
			require.Equal(r.t, "millrace", args[0])
			status, out, errs := millrace(r.t, args[1:]...)
			require.Zero(r.t, status, "%s: %s", line, errs)
			printed += out
			if redirected {
				require.NoError(r.t, os.WriteFile(file, []byte(out), 0o600))
			}
		}
	}
	return printed
}

// Recover and Write make the runbook the job's sink.
func (r *runbook) Recover(_ context.Context, c dstream.Commit) (dstream.Commit, error) {
	return r.last[c.Output], nil
}

func (r *runbook) Write(_ context.Context, c dstream.Commit, rows []string) error {
	r.last[c.Output], r.written = c, append(r.written, rows...)
	return nil
}

type click struct {
	Word string
	At   time.Time
}

var firstClick = time.Date(2026, 12, 29, 2, 59, 58, 0, time.UTC)

// clickLog is a source that can be moved. It says when it has emitted all that it has.
type clickLog struct {
	words []string
	read  chan struct{}
}

func (clickLog) CheckMove(dstream.Move) error { return nil }

func (l clickLog) Read(ctx context.Context, feed *dstream.Feed[click, int]) error {
	feed.SetLags(map[string]int64{"log": 1})
	from, known := feed.Positions()["log"]
	if move := feed.Moved(); !known && !move.Time.IsZero() {
		from = int(move.Time.Sub(firstClick) / time.Second)
	}
	span := dstream.Span[int]{Partition: "log", From: from, To: len(l.words)}
	clicks, _ := l.Reread(ctx, span)
	err := feed.Emit(ctx, span, clicks, 0)
	close(l.read)
	<-ctx.Done()
	return err
}

func (l clickLog) Reread(_ context.Context, span dstream.Span[int]) (clicks []click, _ error) {
	for i := span.From; i < span.To; i++ {
		clicks = append(clicks, click{l.words[i], firstClick.Add(time.Duration(i) * time.Second)})
	}
	return clicks, nil
}

// release is one version of the program.
type release struct {
	build    func(*dstream.DStream[click]) *dstream.DStream[string]
	options  []dstream.Option
	interval time.Duration
}

// start adds words to the log, and starts a release. Once that has read them, it returns the job.
func (r *runbook) start(v release, words ...string) (*streamtest.Pipeline, error) {
	r.words = append(r.words, words...)
	options := append(v.options, dstream.WithCheckpoint("checkpoint"), dstream.WithWorkers(1), dstream.WithLogger(slog.New(slog.NewTextHandler(&r.log, nil))))
	p, source := streamtest.New(max(v.interval, time.Second), options...), clickLog{r.words, make(chan struct{})}
	v.build(dstream.FromSource(p.Context(), source).Named("clicks")).WriteTo(r)
	r.now += time.Minute
	if err := errors.Join(p.Jump(r.now), p.Start()); err != nil {
		return nil, err
	}
	<-source.read
	return p, nil
}

// run is start followed by a clean stop. It returns what has been written meanwhile.
func (r *runbook) run(v release, words ...string) ([]string, error) {
	r.written = nil
	p, err := r.start(v, words...)
	if err == nil {
		err = p.Close()
	}
	return r.written, err
}

func (r *runbook) expect(v release, words string, want ...string) {
	r.t.Helper()
	written, err := r.run(v, strings.Fields(words)...)
	require.NoError(r.t, err)
	assert.Equal(r.t, want, written)
}

type (
	tally     struct{ Count int }
	textTally struct{ Text string }
)

func totalsOf[S any](name string, count func(*S, string) any) release {
	return release{build: func(clicks *dstream.DStream[click]) *dstream.DStream[string] {
		pairs := dstream.Map(clicks, func(c click) dstream.Pair[string, int] { return dstream.KV(c.Word, 1) })
		totals, _ := dstream.MapWithState(pairs, func(word string, _ int, s *dstream.State[S]) (string, bool) {
			state, _ := s.Get()
			total := count(&state, word)
			s.Update(state)
			return fmt.Sprint(word, " ", total), true
		})
		return totals.Named(name)
	}}
}

func countWord(t *tally, word string) any {
	if word == "poison" {
		panic("on purpose")
	}
	t.Count++
	return t.Count
}

var first = totalsOf("totals", countWord)

func TestRecipesToBackUpAndRestore(t *testing.T) {
	r := newRunbook(t)
	p, err := r.start(first, "mill", "mill")
	require.NoError(t, err)
	require.NoError(t, p.Advance(1))
	assert.Contains(t, r.follow("Back up", 0), "after batch 1970-01-01T00:01:01.000Z")
	status, _, errs := millrace(t, "remove", "checkpoint", "totals", "mill")
	assert.Equal(t, 1, status)
	assert.Contains(t, errs, "its job is running")
	require.NoError(t, p.Close())
	r.expect(first, "mill", "mill 3")

	r.follow("Restore", 0)
	_, err = r.run(first)
	assert.ErrorContains(t, err, "would come again")
	r.follow("Restore", 1)
	r.expect(first, "mill", "mill 3", "mill 4")
}

func TestRecipeToRollBack(t *testing.T) {
	type wideTally struct{ Count, Longest int }
	second := release{build: func(clicks *dstream.DStream[click]) *dstream.DStream[string] {
		streamtest.Record(totalsOf("firsts", countWord).build(clicks))
		return totalsOf("totals", func(t *wideTally, word string) any {
			t.Count, t.Longest = t.Count+1, len(word)
			return t.Count
		}).build(clicks)
	}}
	r := newRunbook(t)
	r.expect(first, "mill race", "mill 1", "race 1")
	r.expect(second, "mill", "mill 2")
	_, err := r.run(first)
	require.ErrorContains(t, err, "millrace drop-field")
	assert.Contains(t, r.follow("Roll back", 0), `dropped value.State.Longest in 2 entries of the state of "totals"`)
	r.expect(first, "mill race", "mill 3", "race 2")
}

func TestRecipeToRename(t *testing.T) {
	r, renamed := newRunbook(t), totalsOf("word totals", countWord)
	renamed.options = []dstream.Option{dstream.WithRenamed("totals", "word totals")}
	r.expect(first, "mill", "mill 1")
	r.expect(renamed, "mill", "mill 2")
	r.follow("Rename", 0)
	r.expect(first, "mill", "mill 3")
}

func TestRecipeToChangeAType(t *testing.T) {
	r := newRunbook(t)
	second := totalsOf("totals", func(t *textTally, _ string) any {
		t.Text += "!"
		return t.Text
	})
	migration := dstream.WithMigration("totals", func(old tally) (textTally, error) {
		return textTally{Text: strconv.Itoa(old.Count)}, nil
	})
	second.options = []dstream.Option{migration}
	r.expect(first, "mill mill", "mill 1", "mill 2")
	r.expect(second, "mill", "mill 2!")
	r.expect(second, "mill", "mill 2!!")
}

func TestRecipeToChangeTheInterval(t *testing.T) {
	r, slower := newRunbook(t), first
	slower.interval = 7 * time.Second
	r.expect(first, "mill", "mill 1")
	r.expect(slower, "mill", "mill 2")
	r.expect(first, "mill", "mill 3")
}

func TestRecipeToRepairState(t *testing.T) {
	r := newRunbook(t)
	r.expect(first, "mill race", "mill 1", "race 1")
	assert.Equal(t, `{"table":"state","key":"mill","value":{"State":{"Count":1},"Seen":61000}}
replaced {"table":"state","key":"mill","value":{"State":{"Count":1},"Seen":61000}}
stored {"table":"state","key":"mill","value":{"State":{"Count":40},"Seen":61000}}
removed {"table":"state","key":"race","value":{"State":{"Count":1},"Seen":61000}}
`, r.follow("Repair state", 0))
	assert.Contains(t, r.follow("Repair state", 1), `the state of "totals" had 1 entry, and now has 1`)
	r.expect(first, "mill race", "mill 41", "race 1")
}

func TestRecipeToReprocess(t *testing.T) {
	windows := release{build: func(clicks *dstream.DStream[click]) *dstream.DStream[string] {
		timed, _ := eventtime.Assign(clicks, func(c click) time.Time { return c.At })
		counts := eventtime.Count(timed, func(click) int { return 0 }, eventtime.Tumbling(2*time.Second))
		return dstream.Map(counts.Records(), func(r eventtime.Result[int, int]) string { return fmt.Sprint(r.Start.UTC().Format("04:05 "), r.Value) })
	}}
	r := newRunbook(t)
	r.expect(windows, "a b c d e", "59:58 2", "00:00 2")
	r.follow("Reprocess from a time", 0)
	_, out, _ := millrace(t, "inspect", "checkpoint")
	assert.Contains(t, out, `"clicks" to 2026-12-29T03:00:00.000Z`)
	r.expect(windows, "f g", "00:00 2", "00:02 2")
	r.expect(windows, "h i", "00:04 2")
}

func TestRecipeToSkipARecord(t *testing.T) {
	r := newRunbook(t)
	for _, words := range [][]string{{"mill", "poison", "mill"}, nil} {
		_, err := r.run(first, words...)
		require.ErrorContains(t, err, `at record 2 after position 0 of partition "log" of source "clicks"`)
	}
	r.follow("Skip a record", 0)
	r.expect(first, "", "mill 1", "mill 2")
	assert.Contains(t, r.log.String(), `the record \"(poison,1)\"`)
	_, err := r.run(first, "poison")
	assert.Error(t, err, "a later batch is not covered")
}

func TestRepairsWorkOnASavepointAndExplainMistakes(t *testing.T) {
	r := newRunbook(t)
	r.expect(first, "mill -1", "mill 1", "-1 1")
	for _, c := range []struct {
		status int
		args   string
		want   string
	}{
		{0, "savepoint checkpoint saved", "verified"},
		{1, "savepoint checkpoint saved", "nothing is overwritten"},
		{0, `put saved totals -1 {"State":{"Count":7}} -table state`, `stored {"table":"state","key":"-1"`},
		{0, `put saved totals new {"State":{}}`, `"key":"new","value":{"State":{},"Seen":61000}`},
		{0, "get saved totals -1", `"Count":7`},
		{0, "inspect saved", "Savepoint taken"},
		{1, "get saved totals begun", "has nothing for the key begun"},
		{1, `put saved totals mill {"Count":7}`, `no field "Count"`},
		{1, "drop-field saved totals Nothing", "stores no field Nothing"},
		{1, "rename saved totals clicks", "in use"},
		{1, "skip saved", "no record is in the job's way"},
		{1, "move -start saved totals", "has no positions"},
		{1, "move -offset lag=1 saved clicks", `no partition "lag"; it has ["log"]`},
		{1, "move -cancel saved clicks", "no move"},
		{2, "move saved clicks", "give one of"},
		{2, "move -time 03:00 saved clicks", "with its zone"},
		{2, "restore -rewind saved other", "not defined"},
		{0, "restore saved other -rewind-sinks", "will get the results"},
	} {
		status, out, errs := millrace(t, strings.Fields(c.args)...)
		assert.Equal(t, c.status, status, c.args)
		assert.Contains(t, out+errs, c.want)
	}
}

func TestMoveKeepsTheStateOfAProcessButNotTheRecordsThatWaitInIt(t *testing.T) {
	inOrder := release{build: func(clicks *dstream.DStream[click]) *dstream.DStream[string] {
		timed, _ := eventtime.Assign(clicks, func(c click) time.Time { return c.At })
		return eventtime.Process(timed, func(click) int { return 0 }, func(k *eventtime.Keyed[int, int, string], c click) {
			calls, _ := k.Get()
			k.Update(calls + 1)
			k.Emit(fmt.Sprint(c.Word, calls+1))
		}, nil, eventtime.WithTimeOrder()).Records()
	}}
	r := newRunbook(t)
	r.expect(inOrder, "a b c d", "a1", "b2", "c3")
	r.follow("Reprocess from a time", 0)
	r.expect(inOrder, "e", "c4", "d5")
}
