package conformance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const recorded = "../../../dstream/testdata/conformance/operators.jsonl"

func TestModelDiffersFromSparkOnlyOnPurpose(t *testing.T) {
	cases, err := Load(recorded)
	require.NoError(t, err)
	var differing []string
	for _, c := range cases {
		model, err := c.Model()
		require.NoError(t, err)
		want, err := c.Want()
		require.NoError(t, err)
		assert.NoError(t, c.Compare(want, model.Answer), c.Name)
		if c.Compare(*c.Expected, want) != nil {
			differing = append(differing, c.Name)
		}
	}
	assert.ElementsMatch(t, []string{
		"quirk/inverse-slide-larger-than-window", "quirk/countByWindow-slide-larger-than-window", "quirk/inverse-filter-drops-live-key",
		"refused/checkpoint-not-multiple-of-slide", "refused/updateStateByKey-without-checkpoint-dir",
		"refused/mapWithState-without-checkpoint-dir", "refused/reduceByKeyAndWindow-without-checkpoint-dir",
	}, differing)
}

func TestQuirksWantTheRecomputedWindow(t *testing.T) {
	answers := map[string]map[int][]string{
		"quirk/inverse-slide-larger-than-window":       {3: {`["x",4]`}, 6: {`["x",32]`}},
		"quirk/countByWindow-slide-larger-than-window": {2: {"1"}, 4: {"1"}},
		"quirk/inverse-filter-drops-live-key":          {1: {`["x",3]`}, 2: {}, 3: {`["x",2]`}, 4: {`["x",6]`}, 5: {`["x",1]`}, 6: {}},
	}
	cases, err := Load(recorded)
	require.NoError(t, err)
	for _, c := range cases {
		if batches, ok := answers[c.Name]; ok {
			want, err := c.Want()
			require.NoError(t, err)
			assert.Equal(t, batches, want.Batches, c.Name)
			delete(answers, c.Name)
		}
	}
	assert.Empty(t, answers)
}

func TestCompareSeesEachKindOfDifference(t *testing.T) {
	want := Answer{Batches: map[int][]string{1: {"1", "2"}, 2: {}}}
	swapped := Answer{Batches: map[int][]string{1: {"2", "1"}, 2: nil}}
	assert.NoError(t, Case{}.Compare(want, swapped))
	assert.Error(t, Case{Ordered: true}.Compare(want, swapped))
	assert.Error(t, Case{}.Compare(want, Answer{Batches: map[int][]string{1: {"1", "2"}}}))
	assert.Error(t, Case{}.Compare(want, Answer{Batches: map[int][]string{1: {"1", "2", "2"}, 2: {}}}))
	assert.Error(t, Case{}.Compare(Answer{Refused: true}, Answer{}))
}

func TestLoadRefusesAFileThatWouldCheckNothing(t *testing.T) {
	for text, cause := range map[string]string{"\n": "no cases", `{"name":"x"}`: "no expected answer", `{"name":`: "case 1"} {
		path := filepath.Join(t.TempDir(), "cases.jsonl")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
		_, err := Load(path)
		assert.ErrorContains(t, err, cause)
	}
}
