package csv_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/csv"
	"github.com/millrace/millrace/internal/testing/laketest"
)

type sale struct {
	Item  string  `csv:"item"`
	Price float64 `csv:"unit_price"`
	Note  *string `csv:"note"`
}

func TestFilesAsPeopleSaveThemGiveTheCleanRows(t *testing.T) {
	for name, text := range map[string]string{
		"clean":       "item,unit_price\nrye,1.5\n\"oat,\nrolled\",2\n",
		"Excel":       "\ufeffItem;Unit Price\r\nrye;1.5\r\n\"oat,\r\nrolled\";2",
		"tabs and CR": "ITEM\tUNIT_PRICE\rrye\t 1.5 \r\"oat,\rrolled\"\t2\r",
		"titles":      "sep=,\nSales by \"item\"\nitem\n,,\n\nextra,unit_price,item,\nx,1.5,rye\n,,\n \nx,2,\"oat,\nrolled\",,\n,,\n",
		"spaces":      "unit_price, item\n1.5, rye\n2, \"oat,\nrolled\"\n",
		"joined":      "item,unit_price\nrye,1.5\nitem,unit_price\n\"oat,\nrolled\",2\n",
	} {
		rows, reasons := laketest.ReadFile(t, text, csv.Format[sale]())
		require.Empty(t, reasons, name)
		require.Equal(t, []sale{{Item: "rye", Price: 1.5}, {Item: "oat,\nrolled", Price: 2}}, rows, name)
	}
}

func TestFilesThatCannotBeReadNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"rye,1.5\n":                              "is a header",
		"item,cost\nrye,1.5\n":                   `lacks the columns ["unit_price"]`,
		"item,item,unit_price\n":                 "twice",
		"title\nitem;unit_price\nrye;1,5\n":      `line 3: csvutil: cannot unmarshal "1,5"`,
		"item,unit_price\nrye,1,5\n":             "3 cells",
		"item,unit_price\nrye\n":                 "1 cells",
		"item,unit_price\nrye,\n":                "unit_price",
		"item,unit_price\nm\xfcsli,1\n":          "not UTF-8",
		"item,unit_price\n\"rye,1\noat,2\n":      "line 2",
		"\xff\xfei\x00t\x00e\x00m\x00\n\x00\x00": "UTF-16",
	} {
		rows, reasons := laketest.ReadFile(t, text, csv.Format[sale]())
		require.Empty(t, rows, text)
		require.Len(t, reasons, 1, text)
		require.Contains(t, reasons[0], cause)
	}
}

func TestTimesNeedAZone(t *testing.T) {
	type row struct {
		At *time.Time `csv:"at"`
		ID int        `csv:"id"`
	}
	rows, reasons := laketest.ReadFile(t, "id,at\n1,2026-01-05 11:00:00.5+01\n2,\n3,2026-01-05 10:00:00\n", csv.Format[row]())
	require.Len(t, rows, 2)
	require.Equal(t, time.Date(2026, 1, 5, 10, 0, 0, 5e8, time.UTC), rows[0].At.UTC())
	require.Nil(t, rows[1].At)
	require.Len(t, reasons, 1)
	require.Contains(t, reasons[0], "not a time with a zone")
}

func write[T any](t *testing.T, format lake.Format[T], rows ...T) string {
	piece, err := format.Stage(nil, rows)
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, format.Assemble(&file, slices.Values([][]byte{piece})))
	return file.String()
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	rows := []sale{{Item: "=1+1", Price: -2}, {Item: "+49 30"}, {Item: "@a"}, {Item: "-a"}, {Item: "'=1"}, {Item: "'tis"}}
	text := write(t, csv.Format[sale](), rows...)
	require.Equal(t, "item,unit_price,note\n'=1+1,-2,\n'+49 30,0,\n'@a,0,\n'-a,0,\n''=1,0,\n'tis,0,\n", text)
	back, _ := laketest.ReadFile(t, text, csv.Format[sale]())
	require.Equal(t, rows, back)
	require.Equal(t, "item,unit_price,note\n=1+1,-2,\n", write(t, csv.Verbatim[sale](), rows[0]))
}
