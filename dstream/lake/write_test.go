package lake_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	bare "github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/csv"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/lake/parquet"
	"github.com/millrace/millrace/dstream/lake/zstd"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/laketest"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/seeded"
)

type output = lake.Output[string]

type visit struct {
	ID   int64     `parquet:"id"`
	Time time.Time `parquet:"time,timestamp(microsecond)"`
	User string    `parquet:"user"`
	Page string    `parquet:"page"`
}

func memory() memstore.Place { return memstore.Place{Link: memstore.Slow(&memstore.Store{}, 0)} }

func durable(options ...dstream.Option) *streamtest.Pipeline {
	return streamtest.New(time.Second, append([]dstream.Option{dstream.WithStorage(&memstore.Store{}), dstream.WithWorkers(1)}, options...)...)
}

func byText(value func(string) string) []lake.Partition[string] {
	return []lake.Partition[string]{lake.By("k", value)}
}

func itself(row string) string { return row }

// contents returns the text of each finished file, by folder and in the order of the files' names.
func contents(t testing.TB, place lake.Place) map[string][]string {
	all := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(laketest.Sizes(t, place, ""))) {
		data, err := place.Get(t.Context(), name, 0, -1)
		require.NoError(t, err)
		all[path.Dir(name)] = append(all[path.Dir(name)], string(data))
	}
	return all
}

// staged returns the names of the sink's own files that end in suffix.
func staged(t testing.TB, place lake.Place, suffix string) []string {
	names := slices.Sorted(maps.Keys(laketest.Sizes(t, place, "_staging")))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func TestMemoryKeepsTheContract(t *testing.T) { laketest.CheckPlace(t, memory()) }

func TestARestartGoesOnWithTheOpenFile(t *testing.T) {
	p, place := durable(), lake.Dir(t.TempDir())
	rows := streamtest.Batches(p, []string{"1"}, []string{"2"}, []string{"3"}, []string{"4"}, []string{"5"})
	lake.Write(rows, output{Place: place, Format: lake.Lines(), RollAge: 4 * time.Second})
	require.NoError(t, errors.Join(p.Run(1), p.CrashInBatch(), p.Advance(1)))
	require.Empty(t, contents(t, place))
	require.NoError(t, p.Advance(2))
	require.Equal(t, map[string][]string{".": {"1\n2\n3\n4\n"}}, contents(t, place))
	require.NoError(t, p.Close())
	require.Equal(t, map[string][]string{".": {"1\n2\n3\n4\n", "5\n"}}, contents(t, place))
	require.Equal(t, []string{"_staging/output=WriteInTwoPhases/ledger"}, staged(t, place, ""))
}

// Workers that rolled in different batches would each make all the others wait.
func TestFilesRollInTheSameBatchWheneverTheyWereOpened(t *testing.T) {
	for quiet := range 3 {
		p, place := durable(), memory()
		rows := streamtest.Batches(p, append(make([][]string, quiet), []string{"row"})...)
		lake.Write(rows, output{Place: place, Format: lake.Lines(), RollAge: 4 * time.Second})
		require.NoError(t, p.Advance(3))
		require.Empty(t, contents(t, place))
		require.NoError(t, p.Advance(1))
		require.Equal(t, map[string][]string{".": {"row\n"}}, contents(t, place), "opened after %d batches", quiet)
		require.NoError(t, p.Close())
	}
}

func TestFilesRollBySize(t *testing.T) {
	const size = 50_000
	p, place := durable(), memory()
	small, large := slices.Repeat([]string{"123456789"}, 3000), slices.Repeat([]string{"123456789"}, 40_000)
	lake.Write(streamtest.Batches(p, small, small, large), output{Place: place, Format: lake.Lines(), RollSize: size})
	require.NoError(t, p.Advance(1))
	require.Empty(t, contents(t, place))
	require.NoError(t, p.Run(2))
	total := int64(0)
	for _, length := range laketest.Sizes(t, place, "") {
		require.InDelta(t, size, length, size/2)
		total += length
	}
	require.EqualValues(t, 460_000, total)
}

func TestPartitionValuesStayWithinTheirFolder(t *testing.T) {
	folders := map[string]string{
		"plain": "plain", "../up": "..%2Fup", "a=b": "a%3Db", "50%": "50%25", "a b\n": "a%20b%0A", "é": "é", "\xff": "%FF",
		`C:\x`: "C%3A%5Cx", "": "__HIVE_DEFAULT_PARTITION__",
	}
	p, place := streamtest.New(time.Second, dstream.WithWorkers(1)), lake.Dir(t.TempDir())
	lake.Write(streamtest.Batches(p, slices.Collect(maps.Keys(folders))), output{Place: place, Format: lake.Lines(), Partition: byText(itself)})
	require.NoError(t, errors.Join(p.Advance(1), p.Close()))
	want := map[string][]string{}
	for value, folder := range folders {
		want["k="+folder] = []string{value + "\n"}
	}
	require.Equal(t, want, contents(t, place))
}

func TestThousandsOfPartitionsCostOneFileABatchAndFewHandles(t *testing.T) {
	const partitions = 3000
	var open, most atomic.Int64
	p, place := durable(), memory()
	place.Around = func(_ context.Context, _ memstore.Call, do func() error) error {
		most.Store(max(most.Load(), open.Add(1)))
		defer open.Add(-1)
		return do()
	}
	text, _ := numbers(0, partitions)
	rows := strings.Fields(text)
	lake.Write(streamtest.Batches(p, rows, rows), output{Place: place, Format: lake.Lines(), Partition: byText(itself)})
	require.NoError(t, p.Advance(2))
	require.Len(t, staged(t, place, ".rows"), 2)
	require.NoError(t, p.Close())
	require.LessOrEqual(t, most.Load(), int64(16))
	files := contents(t, place)
	require.Len(t, files, partitions)
	for _, row := range rows {
		require.Equal(t, []string{row + "\n" + row + "\n"}, files["k="+row])
	}
}

func TestShortBatchesMakeOneRowGroup(t *testing.T) {
	p, place := streamtest.New(100*time.Millisecond, dstream.WithStorage(&memstore.Store{}), dstream.WithWorkers(1)), memory()
	var want []visit
	for i := range 100 {
		want = append(want, visit{int64(i), time.Unix(int64(i), 1000).UTC(), fmt.Sprint("u", i), "/"})
	}
	lake.Write(streamtest.Batches(p, slices.Collect(slices.Chunk(want, 2))...), lake.Output[visit]{Place: place, Format: parquet.Format[visit]()})
	require.NoError(t, errors.Join(p.Run(25), p.Advance(25), p.Close()))
	files := contents(t, place)["."]
	require.Len(t, files, 1)
	file, err := bare.OpenFile(strings.NewReader(files[0]), int64(len(files[0])))
	require.NoError(t, err)
	require.Len(t, file.RowGroups(), 1)
	got, err := bare.Read[visit](bytes.NewReader([]byte(files[0])), file.Size())
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestEveryFormatReadsWhatItWrote(t *testing.T) {
	want := []visit{{1, time.Unix(5, 0).UTC(), "a,\"b\"\nc", "/"}, {2, time.Unix(6, 0).UTC(), "é", ""}}
	for extension, format := range map[string]lake.Format[visit]{
		".jsonl": json.Format[visit](), ".jsonl.zst": zstd.Compress(json.Format[visit]()),
		".csv": csv.Format[visit](), ".csv.gz": lake.Gzip(csv.Format[visit]()), ".parquet": parquet.Format[visit](),
	} {
		p, place := durable(), lake.Dir(t.TempDir())
		lake.Write(streamtest.Batches(p, want[:1], want[1:]), lake.Output[visit]{Place: place, Format: format})
		require.NoError(t, errors.Join(p.Advance(2), p.Close()))
		for name := range laketest.Sizes(t, place, "") {
			require.Regexp(t, `^part-19700101T000001\.000Z-\w{16}`+extension+"$", name)
			then := time.Now().Add(-time.Hour)
			require.NoError(t, os.Chtimes(filepath.Join(place.String(), name), then, then))
		}
		got, reasons := laketest.Read(t, place, format)
		require.Empty(t, reasons)
		require.Equal(t, want, got, extension)
	}
}

// minuteOf reads a row such as "61" as so many minutes after the epoch.
func minuteOf(row string) time.Time {
	d, _ := time.ParseDuration(row + "m")
	return time.Unix(0, 0).Add(d)
}

func writeHours(rows *dstream.DStream[string], out output) {
	events, _ := eventtime.Assign(rows, minuteOf, eventtime.WithLateness(30*time.Minute))
	out.Format, out.Partition, out.MarkComplete = lake.Lines(), []lake.Partition[string]{lake.ByHour(minuteOf)}, true
	lake.Write(events.Records().Repartition(3), out)
}

func isMarked(place memstore.Place, folder string) bool {
	return len(place.Store.Ages(folder+"/_SUCCESS")) > 0
}

func TestAPartitionIsMarkedOnceTheWatermarkHasPassed(t *testing.T) {
	const first, second = "date=1970-01-01/hour=00", "date=1970-01-01/hour=01"
	for _, age := range []time.Duration{time.Second, time.Hour} { // its files are finished before that, or by it
		p, place := durable(), memory()
		require.NoError(t, p.Jump(24*time.Hour))
		writeHours(streamtest.Batches(p, []string{"1"}, []string{"89", "59"}, nil, nil, []string{"90"}), output{Place: place, RollAge: age})
		require.NoError(t, p.Run(4))
		require.False(t, isMarked(place, first))
		require.NoError(t, p.Run(1))
		require.True(t, isMarked(place, first))
		require.False(t, isMarked(place, second))
		require.ElementsMatch(t, []string{"1", "59"}, strings.Fields(strings.Join(contents(t, place)[first], "")))
	}
}

func TestEachRowIsInOneFileWhateverFails(t *testing.T) {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	defer system.Shutdown() // it is shared, as making one takes longer than a restart
	seeded.Check(t, func(r *rapid.T) {
		var calls atomic.Int64
		var afterMark atomic.Bool
		failing := rapid.SliceOfN(rapid.Int64Range(1, 80), 0, 8).Draw(r, "failing calls")
		place := memory()
		faulty := place
		faulty.Around = func(_ context.Context, call memstore.Call, do func() error) error {
			isNew := call.Method == "Copy" && len(place.Store.Ages(call.Name)) == 0
			if isNew && isMarked(place, path.Dir(call.Name)) {
				afterMark.Store(true)
			}
			n := calls.Add(1)
			if !slices.Contains(failing, n) {
				return do()
			}
			if n%2 == 0 {
				_ = do() // it takes effect, and the answer is lost
			}
			return errors.New("the place is down")
		}
		p, want := durable(dstream.WithActorSystem(system)), []string{}
		require.NoError(r, p.Jump(24*time.Hour))
		for range rapid.IntRange(1, 3).Draw(r, "runs") {
			p = p.Redeploy(dstream.WithWorkers(rapid.IntRange(1, 3).Draw(r, "workers")))
			rows, input := dstream.NewPush[string](p.Context())
			writeHours(rows, output{Place: faulty, RollAge: 2 * time.Second})
			for range rapid.IntRange(1, 3).Draw(r, "batches") {
				require.NoError(r, p.Start())
				for range rapid.IntRange(0, 5).Draw(r, "rows") {
					want = append(want, fmt.Sprint(1+9*len(want)))
					require.NoError(r, input.Push(t.Context(), want[len(want)-1]))
				}
				if rapid.Bool().Draw(r, "crash") {
					require.NoError(r, p.CrashInBatch())
				} else {
					require.NoError(r, p.Advance(1))
				}
			}
			require.NoError(r, p.Crash())
		}
		require.NoError(r, errors.Join(p.Start(), p.Close()))
		got := []string{}
		for _, texts := range contents(t, place) {
			got = append(got, strings.Fields(strings.Join(texts, ""))...)
		}
		require.ElementsMatch(r, want, got)
		require.False(r, afterMark.Load(), "a file has appeared in a partition that was marked complete")
	})
}

func TestWriteNamesMistakes(t *testing.T) {
	place, file := memory(), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	hours := []lake.Partition[string]{lake.ByHour(minuteOf)}
	for cause, out := range map[string]output{
		"Place is missing":   {Format: lake.Lines()},
		"Format is nil":      {Place: place},
		"RollAge":            {Place: place, Format: lake.Lines(), RollAge: -1},
		"up to 2 GiB":        {Place: place, Format: lake.Lines(), RollSize: 3 << 30},
		"has no function":    {Place: place, Format: lake.Lines(), Partition: byText(nil)},
		"must start with":    {Place: place, Format: lake.Lines(), Partition: []lake.Partition[string]{lake.By("a/b", itself)}},
		"is used twice":      {Place: place, Format: lake.Lines(), Partition: append(hours, lake.ByDay(minuteOf))},
		"add ByDay":          {Place: place, Format: lake.Lines(), MarkComplete: true},
		"no watermark":       {Place: place, Format: lake.Lines(), MarkComplete: true, Partition: hours},
		"take 255":           {Place: place, Format: lake.Lines(), Partition: byText(func(string) string { return strings.Repeat("/", 90) })},
		"compressed already": {Place: place, Format: lake.Gzip(lake.Gzip(lake.Lines()))},
		"not a directory":    {Place: lake.Dir(file), Format: lake.Lines()},
	} {
		p := streamtest.New(time.Second)
		lake.Write(streamtest.Batches(p, []string{"1"}), out)
		err := p.Run(1)
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, "write_test.go")
		require.NotContains(t, err.Error(), "giving up")
	}
}

func TestWriteRefusesWhatWouldLoseOrRepeatRows(t *testing.T) {
	deploy := func(p *streamtest.Pipeline, out output) *streamtest.Pipeline {
		out.RollAge = 2 * time.Second
		lake.Write(streamtest.Batches(p, slices.Repeat([][]string{{"row"}}, 9)...), out)
		return p
	}
	begin := func() (*streamtest.Pipeline, *memstore.Store, output) {
		checkpoint, out := &memstore.Store{}, output{Place: memory(), Format: lake.Lines()}
		p := deploy(durable(dstream.WithStorage(checkpoint)), out)
		require.NoError(t, p.Run(1))
		return p, checkpoint, out
	}
	t.Run("another job", func(t *testing.T) {
		_, _, out := begin()
		require.ErrorIs(t, deploy(durable(), out).Run(1), dstream.ErrSinkMismatch)
		require.Len(t, staged(t, out.Place, ".rows"), 1)
	})
	t.Run("another place", func(t *testing.T) {
		p, _, _ := begin()
		require.ErrorContains(t, deploy(p.Redeploy(), output{Place: memory(), Format: lake.Lines()}).Run(1), "use the place that it had")
	})
	t.Run("another format", func(t *testing.T) {
		p, _, out := begin()
		require.ErrorIs(t, deploy(p.Redeploy(), output{Place: out.Place, Format: json.Format[string]()}).Run(1), dstream.ErrIncompatible)
	})
	t.Run("an old checkpoint", func(t *testing.T) {
		p, checkpoint, out := begin()
		old := &memstore.Store{}
		for name := range checkpoint.Ages("") {
			data, err := checkpoint.Get(t.Context(), name, 0, -1)
			require.NoError(t, errors.Join(err, old.Put(t.Context(), name, data)))
		}
		require.NoError(t, p.Run(3))
		require.ErrorContains(t, deploy(p.Redeploy(dstream.WithStorage(old)), out).Run(1), "it is an old copy")
	})
	for cause, harm := range map[string]func([]byte) []byte{
		"is missing":   func([]byte) []byte { return nil },
		"is cut short": func(data []byte) []byte { return data[:len(data)-1] },
		"is damaged":   func(data []byte) []byte { return bytes.Replace(data, []byte("row"), []byte("raw"), 1) },
	} {
		t.Run("a segment "+cause, func(t *testing.T) {
			p, _, out := begin()
			name := staged(t, out.Place, ".rows")[0]
			data, err := out.Place.Get(t.Context(), name, 0, -1)
			require.NoError(t, errors.Join(err, out.Place.Delete(t.Context(), name)))
			if harmed := harm(data); harmed != nil {
				require.NoError(t, out.Place.Put(t.Context(), name, harmed))
			}
			require.ErrorContains(t, p.Run(2), name+" holds rows that are in no file yet, and "+cause)
			require.Empty(t, contents(t, out.Place))
		})
	}
}

func TestARestoredJobTakesOverOnlyWhereNothingIsRepeated(t *testing.T) {
	deploy := func(p *streamtest.Pipeline, place lake.Place) *streamtest.Pipeline {
		rows := streamtest.Batches(p, []string{"1"}, []string{"2"}, []string{"3"}, []string{"4"})
		lake.Write(rows, output{Place: place, Format: lake.Lines(), RollAge: 3 * time.Second})
		return p
	}
	saved, place := &memstore.Store{}, memory()
	first := deploy(durable(), place)
	require.NoError(t, first.Advance(1))
	_, err := first.Context().Savepoint(t.Context(), saved)
	require.NoError(t, errors.Join(err, first.Crash()))
	restore := func(place lake.Place, options ...dstream.RestoreOption) *streamtest.Pipeline {
		restored := &memstore.Store{}
		require.NoError(t, dstream.Restore(t.Context(), saved, restored, options...))
		return deploy(first.Redeploy(dstream.WithStorage(restored)), place)
	}

	require.NoError(t, restore(place).Run(2))
	require.Equal(t, []string{"1\n2\n3\n"}, contents(t, place)["."], "it goes on with the open file")
	require.ErrorIs(t, first.Run(1), dstream.ErrSinkMismatch)
	require.ErrorContains(t, restore(place).Run(1), "-rewind-sinks")

	empty := memory()
	for _, p := range []*streamtest.Pipeline{restore(place, dstream.RewindSinks()), restore(empty)} {
		require.NoError(t, errors.Join(p.CrashInBatch(), p.Advance(3), p.Close()))
	}
	require.Equal(t, "2\n3\n4\n", strings.Join(contents(t, empty)["."], ""), "an empty place begins at the savepoint")
	require.Equal(t, "1\n2\n3\n2\n3\n4\n", strings.Join(contents(t, place)["."], ""))
}

func TestAJobStopsCommittingOnceAnotherHasItsPlace(t *testing.T) {
	p, place := durable(), lake.Dir(t.TempDir())
	lake.Write(streamtest.Batches(p, []string{"1"}), output{Place: place, Format: lake.Lines()}).Named("out")
	require.NoError(t, p.Advance(1))
	laketest.Put(t, place.String(), "_staging/output=out/ledger", `{"version":1,"job":"another","epoch":1}`)
	require.ErrorIs(t, p.Close(), dstream.ErrSinkMismatch)
	require.Empty(t, contents(t, place))
}

func TestTheStatusShowsOpenFiles(t *testing.T) {
	p, place := durable(), memory()
	rows := streamtest.Batches(p, []string{"a", "b"}, []string{"b", "c"})
	lake.Write(rows, output{Place: place, Format: lake.Lines(), Partition: byText(itself), RollAge: 4 * time.Second})
	listener := p.Context().Listen(nil)
	expect := func(files int64) {
		var size int64
		for _, name := range staged(t, place, ".rows") {
			size += laketest.Sizes(t, place, "_staging")[name]
		}
		want := []dstream.Measure{{Name: "open_bytes", Value: size, Gauge: true}, {Name: "open_files", Value: files, Gauge: true}}
		require.Equal(t, want, listener.Status().Operators[1].Measures)
	}
	require.NoError(t, errors.Join(p.Run(2), p.Advance(1)))
	expect(3)
	require.NoError(t, p.Advance(1))
	expect(0)
	require.NoError(t, p.Close())
}
