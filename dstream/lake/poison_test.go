package lake_test

import (
	"errors"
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
