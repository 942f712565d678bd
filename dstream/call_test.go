package dstream_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func answerFiles(t *testing.T, store *memstore.Store) []string {
	names, err := store.List(t.Context(), "answers-")
	require.NoError(t, err)
	return names
}

func TestCallKeepsOrderAtItsFullConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var running, most int
		var all []int
		for n := range 100 {
			all = append(all, n)
		}
		p := streamtest.New(time.Second, dstream.WithWorkers(3))
		answers, _ := dstream.Call(streamtest.Batches(p, all), func(_ context.Context, n int) (int, error) {
			mu.Lock()
			running++
			most = max(most, running)
			mu.Unlock()
			time.Sleep(time.Duration(100-n) * time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			running--
			return n, nil
		}, dstream.Fail, dstream.WithConcurrency(7))
		got := streamtest.Record(answers)
		require.NoError(t, p.Run(1))
		assert.Equal(t, all, got.Records())
		assert.Equal(t, 7, most)
	})
}

func TestCallTriesAgainAndThenFollowsItsPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := map[string]int{}
		ask := func(ctx context.Context, word string) (string, error) {
			tries[word]++
			switch {
			case word == "slow":
				<-ctx.Done()
				return "", ctx.Err()
			case word == "wrong":
				return "", dstream.Permanent(errors.New("404"))
			case word == "panic":
				panic("oops")
			case tries[word] < 3:
				return "", errors.New("503")
			}
			return strings.ToUpper(word), nil
		}
		run := func(policy dstream.ErrorPolicy) ([]string, []dstream.Rejected[string], error) {
			clear(tries)
			p := streamtest.New(time.Second)
			good, bad := dstream.Call(streamtest.Batches(p, []string{"slow", "flaky", "wrong", "panic"}), ask, policy,
				dstream.WithConcurrency(1), dstream.WithTries(3), dstream.WithCallTimeout(time.Second))
			results, letters := streamtest.Record(good), streamtest.Record(bad)
			err := p.Run(1)
			if err == nil {
				assert.EqualValues(t, 3, p.Context().Stats().Rejected)
			}
			return results.Records(), letters.Records(), err
		}
		const timedOut = "try 3 of 3: no answer within the 1s of WithCallTimeout: context deadline exceeded"
		results, letters, err := run(dstream.DeadLetter)
		require.NoError(t, err)
		assert.Equal(t, []string{"FLAKY"}, results)
		assert.Equal(t, []dstream.Rejected[string]{{Record: "slow", Reason: timedOut}, {Record: "wrong", Reason: "404"}, {Record: "panic", Reason: "panic: oops"}}, letters)
		assert.Equal(t, map[string]int{"slow": 3, "flaky": 3, "wrong": 1, "panic": 1}, tries)

		results, letters, err = run(dstream.Skip)
		require.NoError(t, err)
		assert.Equal(t, []string{"FLAKY"}, results)
		assert.Empty(t, letters)

		results, _, err = run(dstream.Fail)
		assert.ErrorContains(t, err, "Call at ")
		assert.Empty(t, results)
	})
}

// fickle returns a job that asks a service which never gives the same answer twice.
func fickle(p *streamtest.Pipeline, calls *atomic.Int64, records []int, options ...dstream.CallOption) *streamtest.Recording[int64] {
	answers, _ := dstream.Call(streamtest.Batches(p, records), func(_ context.Context, n int) (int64, error) {
		call := calls.Add(1)
		if n == 2 && call <= 3 {
			return 0, dstream.Permanent(errors.New("not today"))
		}
		return 100*call + int64(n), nil
	}, dstream.Skip, options...)
	return streamtest.Record(answers)
}

func TestAReplayUsesTheLoggedAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		options   []dstream.CallOption
		replayed  []int
		wantCalls int64
	}{
		"logged":        {nil, []int{1, 2, 3}, 3},
		"unlogged":      {[]dstream.CallOption{dstream.WithoutAnswerLog()}, []int{1, 2, 3}, 6},
		"other records": {nil, []int{4, 5, 6}, 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			store := &memstore.Store{}
			p := streamtest.New(time.Second, dstream.WithStorage(store), dstream.WithWorkers(2))
			first := fickle(p, &calls, []int{1, 2, 3}, c.options...)
			require.NoError(t, p.CrashInBatch())
			require.Len(t, first.Records(), 2)

			p = p.Redeploy(dstream.WithWorkers(3))
			second := fickle(p, &calls, c.replayed, c.options...)
			require.NoError(t, p.Run(1))
			assert.Equal(t, c.wantCalls, calls.Load(), name)
			assert.Equal(t, c.wantCalls == 3, slices.Equal(first.Records(), second.Records()), name)

			require.NoError(t, p.Start())
			synctest.Wait()
			assert.Empty(t, answerFiles(t, store), name)
			require.NoError(t, p.Crash())
		})
	}
}

func TestAnswersGoWithTheirCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memstore.Store{}
		p := streamtest.New(time.Second, dstream.WithStorage(store))
		fickle(p, new(atomic.Int64), []int{1})
		require.NoError(t, p.Advance(1))
		synctest.Wait()
		assert.Empty(t, answerFiles(t, store))
		require.NoError(t, p.Crash())
	})
}

func TestTheAnswersOfVersion2AreRead(t *testing.T) {
	store := &memstore.Store{}
	p := streamtest.New(time.Second, dstream.WithStorage(store), dstream.WithWorkers(1))
	var calls atomic.Int64
	calls.Store(50)
	got := fickle(p, &calls, []int{1, 2, 3})
	require.NoError(t, p.CrashInBatch())
	name := answerFiles(t, store)[0]
	frozen, err := os.ReadFile(filepath.Join("testdata", "answers", name))
	require.NoError(t, err)
	require.NoError(t, store.Put(t.Context(), name, frozen[:len(frozen)-1]))
	assert.ErrorIs(t, p.Run(0), dstream.ErrCorrupt)
	require.NoError(t, store.Put(t.Context(), name, frozen))
	require.NoError(t, p.Run(0))
	assert.Equal(t, []int64{101, 303}, got.Records())
}

func TestDeliverGivesARowTheSameKeyThroughFailuresAndReplays(t *testing.T) {
	var tries int
	var order []string
	seen := map[string]string{}
	send := func(_ context.Context, key, row string) error {
		tries++
		if earlier, ok := seen[key]; ok {
			assert.Equal(t, earlier, row)
		} else {
			seen[key], order = row, append(order, row)
		}
		if tries%2 == 1 {
			return errors.New("503, though the row was taken")
		}
		return nil
	}
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
	deploy := func(workers int) {
		p = p.Redeploy(dstream.WithWorkers(workers))
		rows := streamtest.Batches(p, []string{"a", "b", "a"}, []string{"a"})
		rows.Deliver(send).Named("first")
		rows.Deliver(send).Named("second")
	}
	deploy(2)
	require.NoError(t, p.CrashInBatch())
	deploy(3)
	require.NoError(t, p.Run(1))
	assert.Equal(t, []string{"a", "b", "a", "a", "b", "a", "a", "a"}, order)
	assert.Equal(t, 2*(6+6+2), tries)
}

func TestDeliverEndsTheJobAtAPermanentError(t *testing.T) {
	var sent []int
	p := streamtest.New(time.Second)
	streamtest.Batches(p, []int{1, 2, 3}).Deliver(func(_ context.Context, _ string, n int) error {
		sent = append(sent, n)
		if n == 2 {
			return dstream.Permanent(errors.New("400"))
		}
		return nil
	})
	assert.ErrorContains(t, p.Run(1), "-1000-1: 400")
	assert.Equal(t, []int{1, 2}, sent)
}

func TestBadCallOptionsAreRefused(t *testing.T) {
	for want, option := range map[string]dstream.CallOption{
		"WithConcurrency(0)": dstream.WithConcurrency(0), "WithTries(0)": dstream.WithTries(0), "WithCallTimeout(0s)": dstream.WithCallTimeout(0),
	} {
		p := streamtest.New(time.Second)
		fickle(p, nil, nil, option)
		assert.ErrorContains(t, p.Start(), want)
	}
}
