package lake_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bare "github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/lake/parquet"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/laketest"
)

// order has a field of each kind that a piece of Parquet rows can hold.
type order struct {
	At    time.Time
	Paid  bool
	Price float64
	Note  *string
	Items []string
	Tags  map[string]int32
	Hash  [2]byte
	Blob  []byte
}

func orderAt(minute int) order {
	return order{
		time.Unix(int64(minute)*60, 7).UTC(), true, 2.5, new("é"), []string{"a", ""}, map[string]int32{"n": -1}, [2]byte{1, 2}, []byte{3},
	}
}

func orderTime(o order) time.Time { return o.At }

// thaw returns a copy of a fixture.
func thaw(t *testing.T, name string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "v1", name))))
	return dir
}

func orderJob(dir string) *streamtest.Pipeline {
	p := streamtest.New(time.Hour, dstream.WithCheckpoint(filepath.Join(dir, "checkpoint")), dstream.WithWorkers(1))
	orders := streamtest.Batches(p, []order{orderAt(1)}, []order{orderAt(2)}, []order{orderAt(3)}, []order{orderAt(4)}, []order{orderAt(61)})
	events, _ := eventtime.Assign(orders, orderTime)
	lake.Write(events.Records(), lake.Output[order]{
		Place: lake.Dir(filepath.Join(dir, "place")), Format: parquet.Format[order](), RollAge: 2 * time.Hour,
		Partition: []lake.Partition[order]{lake.ByHour(orderTime)}, MarkComplete: true,
	}).Named("orders")
	return p
}

// The fixture is orderJob killed after four batches. The first three are in a finished file, whose
// partition waits for the watermark, and the fourth is in an open segment.
func TestOpenFilesOfVersion1AreFinished(t *testing.T) {
	dir := thaw(t, "write")
	p, place := orderJob(dir), lake.Dir(filepath.Join(dir, "place"))
	require.NoError(t, errors.Join(p.Jump(4*time.Hour), p.Run(1)))
	var got []order
	for _, file := range contents(t, place)["date=1970-01-01/hour=00"] {
		rows, err := bare.Read[order](strings.NewReader(file), int64(len(file)))
		require.NoError(t, err)
		got = append(got, rows...)
	}
	require.Equal(t, []order{orderAt(1), orderAt(2), orderAt(3), orderAt(4)}, got)
	require.FileExists(t, filepath.Join(dir, "place/date=1970-01-01/hour=00/_SUCCESS"))
}

func TestALaterLedgerIsRefused(t *testing.T) {
	dir := thaw(t, "write")
	laketest.Put(t, dir, "place/_staging/output=orders/ledger", `{"version":2}`)
	p := orderJob(dir)
	require.NoError(t, p.Jump(4*time.Hour))
	require.ErrorContains(t, p.Run(1), "use a later release")
}

func numberJob(t *testing.T, dir string) *reading {
	r := &reading{Pipeline: streamtest.New(time.Second, dstream.WithCheckpoint(filepath.Join(dir, "checkpoint"))), t: t, dir: filepath.Join(dir, "place")}
	rows, _ := lake.Read(r.Context(), lake.Input[int]{Name: "numbers", Place: lake.Dir(r.dir), Format: json.Format[int]()})
	r.rows = streamtest.Record(rows)
	return r
}

// The fixture is numberJob killed after it has read a file with 1 and 2.
func TestPositionsOfVersion1AreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := numberJob(t, thaw(t, "read"))
		r.put("a.jsonl", "1\n2\n3\n")
		require.NoError(t, r.Jump(time.Minute))
		require.Equal(t, []int{3}, r.settle())
		require.NoError(t, r.Close())
	})
}

func lineJob(checkpoint, place string) *streamtest.Pipeline {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(checkpoint), dstream.WithWorkers(1))
	lines := streamtest.Batches(p, []string{"1"}, []string{"2"}, []string{"3"})
	lake.Write(lines, output{Place: lake.Dir(place), Format: lake.Lines()}).Named("lines")
	return p
}

// The fixture is lineJob, saved after one batch, restored with an empty place, and killed after the second batch.
// So the segment of the first is void, and that of the second is open.
func TestAVoidSegmentOfVersion1HasNoRows(t *testing.T) {
	dir := thaw(t, "void")
	place := filepath.Join(dir, "place")
	p := lineJob(filepath.Join(dir, "checkpoint"), place)
	require.NoError(t, errors.Join(p.Jump(2*time.Second), p.Advance(1), p.Close()))
	require.Equal(t, map[string][]string{".": {"2\n3\n"}}, contents(t, lake.Dir(place)))
}
