package parquet

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/laketest"
)

func fixture(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(data)
}

func TestFilesOfOtherToolsGiveRightRowsOrNone(t *testing.T) {
	type row struct {
		ID     int64     `parquet:"id"`
		Time   time.Time `parquet:"time"`
		Note   *string   `parquet:"note"`
		Tags   []string  `parquet:"tags,list"`
		Absent *int      `parquet:"absent"`
	}
	when := time.Date(2026, 1, 5, 10, 0, 0, 123e6, time.UTC)
	for _, name := range []string{"arrow.parquet", "int96.parquet"} {
		rows, reasons := laketest.ReadFile(t, fixture(t, name), Format[row]())
		require.Equal(t, []row{{1, when, new("one"), []string{"x", "y"}, nil}, {1 << 40, when, nil, []string{"z"}, nil}}, rows, "%s %s", name, reasons)
		require.Len(t, reasons, 2)
		require.Contains(t, reasons[0], `line 2: column "id" is null`)
		require.Contains(t, reasons[1], "outside the years")
	}
}

func reasonsFor[T any](t *testing.T, content string) []string {
	_, reasons := laketest.ReadFile(t, content, Format[T]())
	require.NotEmpty(t, reasons)
	return reasons
}

func TestFilesThatDoNotFitTheStructNameTheCause(t *testing.T) {
	file := fixture(t, "arrow.parquet")
	require.Contains(t, reasonsFor[struct{ ID int64 }](t, file)[0], `lacks the column "ID"`)
	require.Contains(t, reasonsFor[struct {
		ID *int32 `parquet:"id"`
	}](t, file)[0], "1099511627776 does not fit")
	require.Contains(t, reasonsFor[struct {
		Extra int64 `parquet:"extra"`
	}](t, file)[0], "change the field's type")
	require.Contains(t, reasonsFor[struct {
		Tags []string `parquet:"tags"`
	}](t, file)[0], "is a list")
	require.Contains(t, reasonsFor[struct{ ID int64 }](t, file[:len(file)-1])[0], "not Parquet")
}

type (
	inner struct {
		Small int8
		Ratio float32
	}
	rich struct {
		inner
		ID      int64
		Flag    bool
		Text    string
		Blob    []byte
		Key     [4]byte
		Time    time.Time
		Maybe   *inner
		List    []inner `parquet:",list"`
		Counts  map[string]int32
		Skipped func() `parquet:"-"`
	}
)

var richRows = []rich{
	{inner{-1, .5}, 1, true, "rye", []byte{0, 1}, [4]byte{1, 2, 3, 4}, time.Unix(1e9, 5).UTC(), &inner{2, 3}, []inner{{4, 5}, {6, 7}}, map[string]int32{"a": 1}, nil},
	{ID: 2, Blob: []byte{}, Time: time.Unix(0, 0).UTC(), List: []inner{}, Counts: map[string]int32{}},
}

func TestPiecesBecomeOneRowGroupOfTheSameRows(t *testing.T) {
	format := Format[rich]()
	require.NoError(t, format.Validate())
	piece, err := format.Stage(nil, richRows)
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, format.Assemble(&file, slices.Values(slices.Repeat([][]byte{piece}, 600))))

	rows, reasons := laketest.ReadFile(t, file.String(), format)
	require.Empty(t, reasons)
	require.Equal(t, slices.Repeat(richRows, 600), rows)
	opened, err := parquet.OpenFile(bytes.NewReader(file.Bytes()), int64(file.Len()))
	require.NoError(t, err)
	require.Len(t, opened.RowGroups(), 1)
}

func TestRowsThatParquetWouldSpoilAreRefused(t *testing.T) {
	require.ErrorContains(t, Format[int]().Validate(), "struct")
	require.ErrorContains(t, Format[struct{ Any any }]().Validate(), "no column type")
	require.ErrorContains(t, Format[struct {
		Text string `parquet:",decimal"`
	}]().Validate(), "decimal")
	_, err := Format[rich]().Stage(nil, []rich{{}})
	require.ErrorContains(t, err, "1678")
}
