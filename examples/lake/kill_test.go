//go:build integration && linux

package main

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	random "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	bare "github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/examples/internal/places"
	"github.com/millrace/millrace/examples/internal/places/placestest"
	"github.com/millrace/millrace/internal/testing/laketest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

var kills = flag.Int("kills", 2, "how often each test kills the job")

// site is the input, output and checkpoint of one job.
type site struct {
	t      testing.TB
	in     string
	out    lake.Place
	flags  []string
	random *random.Rand
	rows   int              // in the input so far
	seen   map[string]int64 // the rows of each finished file
}

func newSite(t testing.TB, out, checkpoint string) *site {
	location, err := places.Open(t.Context(), out)
	require.NoError(t, err)
	s := &site{t: t, in: t.TempDir(), out: location.Place, random: random.New(random.NewPCG(1, 2)), seen: map[string]int64{}}
	s.flags = []string{"-in", s.in, "-out", out, "-checkpoint", checkpoint, "-batch", "100ms", "-roll", "300ms"}
	return s
}

func (s *site) start(flags ...string) *proctest.Process {
	return start(s.t, slices.Concat(s.flags, flags)...)
}

// drop adds a file with the next rows, which lie in four hours around a midnight. testdata/read.py knows them too.
func (s *site) drop(name string, rows int) {
	var text strings.Builder
	for n := s.rows; n < s.rows+rows; n++ {
		at := time.Date(2026, 1, 5, 22+n%4, 0, n%3600, n%1000*1000, time.UTC).Format(time.RFC3339Nano)
		fmt.Fprintf(&text, `{"id":%d,"time":%q,"user":"u%d","page":"/é/%[1]d"}`+"\n", n, at, n%97)
	}
	laketest.Put(s.t, s.in, name, text.String())
	s.rows += rows
}

func (s *site) dropSome() { s.drop(fmt.Sprintf("%09d.jsonl", s.rows), 1+s.random.IntN(200)) }

// written returns how many rows the finished files have. It fails if it sees a part of a file.
func (s *site) written() (rows int) {
	for name := range laketest.Sizes(s.t, s.out, "") {
		if _, known := s.seen[name]; !known {
			data, err := s.out.Get(s.t.Context(), name, 0, -1)
			require.NoError(s.t, err)
			file, err := bare.OpenFile(bytes.NewReader(data), int64(len(data)))
			require.NoError(s.t, err, name)
			s.seen[name] = file.NumRows()
		}
		rows += int(s.seen[name])
	}
	return rows
}

// feed adds input until a moment for a kill. That is mostly once p has finished more files, and else may be while it starts.
func (s *site) feed(p *proctest.Process) {
	s.dropSome()
	if s.random.IntN(4) > 0 {
		before := s.written()
		p.Await("a new file", func() bool { return s.written() > before || before >= s.rows })
	}
	for range 1 + s.random.IntN(12) {
		s.dropSome()
		time.Sleep(time.Duration(s.random.IntN(80)) * time.Millisecond)
	}
}

func (s *site) kill(p *proctest.Process) {
	p.Kill()
	require.NotContains(s.t, p.Stderr(), "DATA RACE")
}

// finish stops the job once it has written everything, and has DuckDB and pyarrow read a copy of the output.
func (s *site) finish(nodes ...*proctest.Process) {
	s.dropSome()
	nodes[0].Await("every row", func() bool { return s.written() >= s.rows })
	for _, p := range nodes {
		p.Stop()
	}
	copied := s.t.TempDir()
	for _, folder := range []string{"", "_staging"} {
		for name := range laketest.Sizes(s.t, s.out, folder) {
			data, err := s.out.Get(s.t.Context(), name, 0, -1)
			require.NoError(s.t, err)
			laketest.Put(s.t, copied, name, string(data))
		}
	}
	readers := exec.Command("python3", filepath.Join("testdata", "read.py"), copied, fmt.Sprint(s.rows))
	readers.Env = append(os.Environ(), "PYTHONPATH="+os.Getenv("MILLRACE_PYTHONPATH"))
	report, err := readers.CombinedOutput()
	require.NoError(s.t, err, "%s", report)
	s.t.Logf("%d kills, %d files, %d left in _staging\n%s", *kills, len(s.seen), len(laketest.Sizes(s.t, s.out, "_staging")), report)
}

func TestIntegrationKillsLoseAndRepeatNoRow(t *testing.T) {
	placestest.Prepare(t)
	for _, kind := range placestest.Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, placestest.New(t, kind), placestest.New(t, kind))
			for range *kills {
				p := s.start("-workers", fmt.Sprint(1+s.random.IntN(3)))
				s.feed(p)
				s.kill(p)
			}
			s.finish(s.start())
		})
	}
	t.Run("three nodes", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, t.TempDir(), t.TempDir())
		nodes := s.startCluster("2s")
		for range *kills {
			victim := s.random.IntN(len(nodes))
			s.feed(nodes[victim])
			s.kill(nodes[victim])
			nodes[victim] = s.start()
			awaitNodes(nodes[victim], len(nodes))
		}
		s.finish(nodes...)
	})
}

// startCluster starts three nodes, of which the first leads.
func (s *site) startCluster(lease string) (nodes []*proctest.Process) {
	require.NotEmpty(s.t, os.Getenv("MILLRACE_ETCD"), `run: eval "$(scripts/servers env)"`)
	s.flags = append(s.flags, "-etcd", os.Getenv("MILLRACE_ETCD"), "-node", "127.0.0.1:0", "-name", rand.Text(), "-lease", lease, "-workers", "1")
	for i := range 3 {
		nodes = append(nodes, s.start())
		awaitNodes(nodes[i], i+1)
	}
	return nodes
}

func awaitNodes(p *proctest.Process, nodes int) {
	p.AwaitLog(fmt.Sprintf(`the epoch has begun epoch=\d+ nodes=%d`, nodes))
}
