package raw

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

type mixedRecord struct {
	Number  int32
	Names   [2]string
	When    time.Time
	Pointer *int
	List    []int
	Boxed   any
	hidden  string
}

func TestFlattenedRecordsComeBackAsTheyWere(t *testing.T) {
	typ, shared := TypeFor[mixedRecord](), new(int)
	text := rapid.OneOf(rapid.String(), rapid.Just(strings.Repeat("x", maxFlatString+1)))
	record := rapid.Custom(func(t *rapid.T) mixedRecord {
		return mixedRecord{
			Number:  rapid.Int32().Draw(t, "number"),
			Names:   [2]string{text.Draw(t, "first"), text.Draw(t, "second")},
			When:    rapid.SampledFrom([]time.Time{{}, time.Now(), time.Unix(7, 0).In(time.FixedZone("east", 3600))}).Draw(t, "when"),
			Pointer: rapid.SampledFrom([]*int{nil, shared, new(int)}).Draw(t, "pointer"),
			List:    rapid.SampledFrom([][]int{nil, {}, {1, 2}}).Draw(t, "list"),
			Boxed:   rapid.SampledFrom([]any{nil, 1, "boxed", shared}).Draw(t, "boxed"),
			hidden:  text.Draw(t, "hidden"),
		}
	})
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(record, 1, 20).Draw(t, "records")
		data, kept := typ.Flatten(nil, Erase(want))
		got := make([]mixedRecord, len(want))
		typ.Unflatten(Erase(got), data, kept)
		clear(data)
		require.Equal(t, want, got)
		for i := range want {
			require.True(t, want[i].Pointer == got[i].Pointer, "a pointer keeps its identity")
		}
	})
}
