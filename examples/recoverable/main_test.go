package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/examples/internal/totals/totalstest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

type site struct {
	*totalstest.Site
	t      *testing.T
	binary string
}

func newSite(t *testing.T, binary string) *site { return &site{totalstest.New(t), t, binary} }

func (s *site) start(args ...string) *proctest.Process {
	return proctest.Start(s.t, s.binary, append([]string{"-checkpoint", s.Checkpoint, "-out", s.Out, "-batch", "10ms"}, args...)...)
}

// finish stops the job, and returns the totals.
func (s *site) finish(p *proctest.Process) map[string]int {
	p.Stop()
	return s.Settled()
}

func (s *site) await(p *proctest.Process, word string) {
	p.Await("the word "+word, func() bool { return s.Read()[word] > 0 })
}

func TestCommand(t *testing.T) {
	binary := proctest.Build(t, ".")

	t.Run("refuses a second process and survives a kill", func(t *testing.T) {
		s := newSite(t, binary)
		first := s.start("-dir", s.In)
		s.Drop("1", []byte("to be or not to be\n"))
		s.await(first, "be")
		second := s.start("-dir", s.In)
		require.Equal(t, 1, second.Wait())
		require.Contains(t, second.Stderr(), s.Checkpoint+" is locked by another job")

		first.Kill()
		s.Drop("2", []byte("be quick"))
		third := s.start("-dir", s.In, "-workers", "3")
		s.await(third, "quick")
		require.Equal(t, map[string]int{"to": 2, "be": 3, "or": 1, "not": 1, "quick": 1}, s.finish(third))
	})

	t.Run("keeps totals on disk, and goes on without the disk", func(t *testing.T) {
		s, state := newSite(t, binary), t.TempDir()
		onDisk := []string{"-dir", s.In, "-state", state, "-state-memory", "1MiB"}
		var words []byte
		for n := range 15_000 {
			words = fmt.Appendf(words, "w%d\n", n)
		}
		for n, args := range [][]string{onDisk, onDisk, {"-dir", s.In}} {
			p := s.start(args...)
			s.Drop(fmt.Sprint(n), fmt.Appendf(words, "run%d\n", n))
			s.await(p, fmt.Sprint("run", n))
			p.Kill()
		}
		tables, err := filepath.Glob(filepath.Join(state, "*", "*.sst"))
		require.NoError(t, err)
		require.NotEmpty(t, tables)
		totals := s.Read()
		for n := range 15_000 {
			require.Equal(t, 3, totals[fmt.Sprint("w", n)])
		}
	})

	t.Run("keeps a socket's totals between runs", func(t *testing.T) {
		s := newSite(t, binary)
		server, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer server.Close()
		for _, word := range []string{"one", "two"} {
			p := s.start("-socket", server.Addr().String())
			go func() {
				conn, err := server.Accept()
				if err == nil {
					defer conn.Close()
					fmt.Fprintln(conn, "run", word)
					_, _ = io.Copy(io.Discard, conn) // until the job hangs up
				}
			}()
			s.await(p, word)
			s.finish(p)
		}
		require.Equal(t, map[string]int{"run": 2, "one": 1, "two": 1}, s.Read())
	})

	t.Run("names what is wrong with its flags", func(t *testing.T) {
		s := newSite(t, binary)
		link := filepath.Join(t.TempDir(), "link")
		require.NoError(t, os.Symlink(s.Out, link))
		for _, c := range []struct {
			cause string
			args  []string
		}{
			{"give one of", nil},
			{"give one of", []string{"-dir", s.In, "-listen", ":0"}},
			{"give both", []string{"-dir", s.In, "-out", ""}},
			{"must be different", []string{"-dir", s.Out + "/"}},
			{"must be different", []string{"-dir", link}},
			{"needs -state", []string{"-dir", s.In, "-state-memory", "64MiB"}},
			{"use a size of 1MiB or more", []string{"-dir", s.In, "-state", t.TempDir(), "-state-memory", "64"}},
			{"must be different", []string{"-dir", s.In, "-state", s.In}},
			{"batch interval", []string{"-dir", s.In, "-batch", "0"}},
			{"make the directory first", []string{"-dir", filepath.Join(s.In, "missing")}},
		} {
			p := s.start(c.args...)
			require.Positive(t, p.Wait())
			require.Contains(t, p.Stderr(), c.cause)
		}
	})
}
