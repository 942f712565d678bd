package lake_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestRowsThatCannotBeWrittenAreNamedOrSkipped(t *testing.T) {
	type reading struct{ Value float64 }
	zero := 0.0
	run := func(policy dstream.ErrorPolicy) (map[string][]string, error) {
		p, place := durable(), memory()
		rows := streamtest.Batches(p, []reading{{1}, {1 / zero}, {2}}, []reading{{-1 / zero}})
		lake.Write(rows, lake.Output[reading]{Place: place, Format: json.Format[reading]()}).OnError(policy)
		err := errors.Join(p.Advance(2), p.Close())
		return contents(t, place), err
	}
	_, err := run(dstream.Fail)
	require.ErrorContains(t, err, `The first is the record "{Value:+Inf}"`)
	files, err := run(dstream.Skip)
	require.NoError(t, err)
	require.Equal(t, map[string][]string{".": {"{\"Value\":1}\n{\"Value\":2}\n"}}, files)
}

// letterBox is a sink that keeps what it is given as text.
type letterBox struct {
	last    dstream.Commit
	letters []string
}

func (b *letterBox) Recover(context.Context, dstream.Commit) (dstream.Commit, error) {
	return b.last, nil
}

func (b *letterBox) Write(_ context.Context, c dstream.Commit, letters []dstream.Letter[float64]) error {
	for _, letter := range letters {
		b.letters = append(b.letters, fmt.Sprint(letter.Record, " ", letter.Reason != ""))
	}
	b.last = c
	return nil
}

func TestRefusedRowsBecomeLettersOnceThroughCrashes(t *testing.T) {
	zero := 0.0
	for _, crashes := range []bool{false, true} {
		p, place, box := durable(), memory(), &letterBox{}
		rows := streamtest.Batches(p, []float64{1, 1 / zero, 2}, []float64{3}, []float64{-1 / zero}, []float64{zero / zero, 4})
		lake.TryWrite(rows, lake.Output[float64]{Place: place, Format: json.Format[float64]()}, box)
		if crashes {
			require.NoError(t, errors.Join(p.CrashInBatch(), p.Run(1), p.CrashInBatch(), p.Advance(1), p.Close()))
		} else {
			require.NoError(t, errors.Join(p.Advance(4), p.Close()))
			require.EqualValues(t, 3, p.Context().Stats().Rejected)
		}
		require.ElementsMatch(t, []string{"1", "2", "3", "4"}, strings.Fields(strings.Join(contents(t, place)["."], "")))
		require.Equal(t, []string{"+Inf true", "-Inf true", "NaN true"}, box.letters)
	}
}
