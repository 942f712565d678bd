package state

import (
	"cmp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestArrangedItemsAreInOrderOfTimeAndThenOfArrival(t *testing.T) {
	type item struct {
		at   int64
		text string
	}
	seeded.Check(t, func(t *rapid.T) {
		p, key := newSeriesPart(Spec{Key: stringKey, Value: raw.TypeFor[string]()}, &writer{}, true), "key"
		i, _ := p.Insert(raw.RefOf(&key))
		var want []item
		for batch := range 4 {
			for n, at := range rapid.SliceOfN(rapid.Int64Range(0, 30), 20, 60).Draw(t, "times") {
				want = append(want, item{at, strconv.Itoa(100*batch + n)})
				*raw.At[string](p.Append(i, at)) = want[len(want)-1].text
			}
			p.Arrange(nil)
			slices.SortStableFunc(want, func(a, b item) int { return cmp.Compare(a.at, b.at) })
			gone := rapid.SliceOfNDistinct(rapid.IntRange(0, len(want)-1), 0, 10, rapid.ID).Draw(t, "gone")
			slices.Sort(gone)
			p.RemoveEach(i, gone)
			for _, j := range slices.Backward(gone) {
				want = slices.Delete(want, j, j+1)
			}

			items := p.Items(i)
			require.Equal(t, len(want), p.Len())
			for j := range want {
				require.Equal(t, want[j], item{items.At(j), *raw.At[string](items.Value(j))})
				if j > 0 && want[j-1].at == want[j].at {
					require.Less(t, items.head(j-1).ordinal, items.head(j).ordinal, "they would share a stored key")
				}
			}
		}
	})
}
