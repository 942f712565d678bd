package main

import (
	"flag"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/lake/parquet"
	"github.com/millrace/millrace/internal/testing/laketest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

// The test binary is the command too, since linking its clients a second time takes long.
const asCommand = "MILLRACE_LAKE_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) == "" {
		os.Exit(m.Run())
	}
	flag.CommandLine.Usage = func() {}
	main()
}

func start(t testing.TB, args ...string) *proctest.Process {
	return proctest.Start(t, "env", append([]string{asCommand + "=1", os.Args[0]}, args...)...)
}

func TestLinesBecomeRowsOrAreSetAside(t *testing.T) {
	in, out := t.TempDir(), t.TempDir()
	laketest.Put(t, in, "day/visits.jsonl", strings.Join([]string{
		"\ufeff" + `{"id":1,"time":"2026-01-05T10:00:00Z","user":"u1","page":"/"}`, "",
		`{"id":2,"time":"2026-01-06T00:30:00+01:00","user":"u2","page":"/a"}`, `{"id":3}`, `{"id":`,
	}, "\r\n"))
	args := []string{"-in", in, "-out", out, "-checkpoint", t.TempDir(), "-batch", "20ms", "-once"}
	for range 2 {
		p := start(t, args...)
		require.Zero(t, p.Wait(), p.Stderr())
	}

	var folders []string
	for name := range laketest.Sizes(t, lake.Dir(out), "") {
		folders = append(folders, path.Dir(name))
	}
	require.ElementsMatch(t, []string{"date=2026-01-05/hour=10", "date=2026-01-05/hour=23"}, folders)
	rows, _ := laketest.Read(t, lake.Dir(out), parquet.Format[visit]())
	require.Equal(t, []visit{
		{1, time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC), "u1", "/"}, {2, time.Date(2026, 1, 5, 23, 30, 0, 0, time.UTC), "u2", "/a"},
	}, rows)

	bad, _ := laketest.Read(t, lake.Dir(out+"/_rejected"), json.Format[rejected]())
	reasons := map[string]string{}
	for _, r := range bad {
		reasons[r.Record] = r.Reason
	}
	require.Len(t, bad, 2)
	require.Contains(t, reasons[`{"id":`], "visits.jsonl: line 5")
	require.Contains(t, reasons[`id 3, user "", page ""`], `no "time"`)
}

func TestMistakesAreNamed(t *testing.T) {
	dir := t.TempDir()
	for cause, args := range map[string][]string{
		"give all of":      {"-in", dir},
		"read as data":     {"-in", dir, "-out", dir + "/out", "-checkpoint", t.TempDir()},
		`the scheme "ftp"`: {"-in", dir, "-out", "ftp://out", "-checkpoint", t.TempDir()},
		"make the folder":  {"-in", dir + "/absent", "-out", t.TempDir(), "-checkpoint", t.TempDir()},
	} {
		p := start(t, args...)
		require.NotZero(t, p.Wait())
		require.Contains(t, p.Stderr(), cause)
	}
}
