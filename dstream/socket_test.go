package dstream_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// socketJob is a pipeline that records the lines of a server that the test plays.
type socketJob struct {
	*streamtest.Pipeline
	t        *testing.T
	listener net.Listener
	lines    *streamtest.Recording[string]
}

func newSocketJob(t *testing.T, p *streamtest.Pipeline, options ...dstream.SourceOption) *socketJob {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	j := &socketJob{p, t, listener, streamtest.Record(dstream.SocketText(p.Context(), listener.Addr().String(), options...))}
	t.Cleanup(func() {
		assert.NoError(t, p.Close())
		j.listener.Close()
	})
	return j
}

// send accepts a connection, writes to it and leaves it open.
func (j *socketJob) send(writes ...string) net.Conn {
	require.NoError(j.t, j.Start())
	conn, err := j.listener.Accept()
	require.NoError(j.t, err)
	j.t.Cleanup(func() { conn.Close() })
	for _, text := range writes {
		_, err := conn.Write([]byte(text))
		require.NoError(j.t, err)
	}
	return conn
}

func (j *socketJob) await(what string, done func(dstream.Stats) bool) {
	require.Eventually(j.t, func() bool { return done(j.Context().Stats()) }, time.Minute, time.Millisecond, what)
}

// awaitDrops returns once the source has failed n times, and so has handed on all that it read.
func (j *socketJob) awaitDrops(n int64) {
	j.await("the source to notice", func(s dstream.Stats) bool { return s.Restarts >= n })
}

func TestSocketTextGivesSparksLines(t *testing.T) {
	file, err := os.Open("testdata/conformance/socket-lines.jsonl")
	require.NoError(t, err)
	defer file.Close()
	cases := json.NewDecoder(file)
	require.True(t, cases.More(), "the file has no cases")
	for cases.More() {
		var c struct {
			Name   string
			Writes [][]byte `json:"writes_base64"`
			Lines  []string
		}
		require.NoError(t, cases.Decode(&c))
		t.Run(c.Name, func(t *testing.T) {
			want := c.Lines
			switch {
			case c.Name == "bom":
				want[0] = strings.TrimPrefix(want[0], "\ufeff")
			case strings.HasPrefix(c.Name, "invalid"):
				want = strings.Split(strings.TrimSuffix(string(slices.Concat(c.Writes...)), "\n"), "\n")
			}
			j := newSocketJob(t, streamtest.New(time.Second))
			conn := j.send()
			for _, write := range c.Writes {
				_, err := conn.Write(write)
				require.NoError(t, err)
			}
			conn.Close()
			j.awaitDrops(1)
			require.NoError(t, j.Close())
			assert.Equal(t, fmt.Sprintf("%q", want), fmt.Sprintf("%q", j.lines.Records()))
		})
	}
}

func TestSocketTextWaitsForItsServerAndReconnects(t *testing.T) {
	var log bytes.Buffer
	j := newSocketJob(t, streamtest.New(time.Second, dstream.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))))
	address := j.listener.Addr().String()
	j.listener.Close()
	require.NoError(t, j.Start())
	j.awaitDrops(1)

	var err error
	j.listener, err = net.Listen("tcp", address)
	require.NoError(t, err)
	served := make(chan struct{})
	go func() {
		defer close(served)
		for _, text := range []string{"\ufeffone\ntwo", "\ufeffthree\r\n"} {
			if conn, err := j.listener.Accept(); assert.NoError(t, err) {
				fmt.Fprint(conn, text)
				conn.Close()
			}
		}
	}()
	for deadline := time.Now().Add(time.Minute); len(j.lines.Records()) < 3 && time.Now().Before(deadline); {
		require.NoError(t, j.Advance(1)) // the waits between tries are on the job's clock
	}
	require.NoError(t, j.Close())
	require.Equal(t, []string{"one", "two", "three"}, j.lines.Records())
	<-served
	assert.Contains(t, log.String(), "refused")
	assert.Contains(t, log.String(), address+" closed the connection")
}

func TestSocketTextSkipsAndCountsALineOverTheLimit(t *testing.T) {
	var log bytes.Buffer
	p := streamtest.New(time.Second, dstream.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	j := newSocketJob(t, p, dstream.WithMaxLine(8))
	j.send("before\n", strings.Repeat("x", 100_000), "\n12345678\n").Close()
	j.awaitDrops(1)
	require.NoError(t, j.Close())
	assert.Equal(t, []string{"before", "12345678"}, j.lines.Records())
	assert.EqualValues(t, 1, p.Context().Stats().Rejected)
	assert.Contains(t, log.String(), "bytes=100000 limit=8")
}

func TestSocketTextKeepsALineLargerThanTheBudget(t *testing.T) {
	j := newSocketJob(t, streamtest.New(time.Second, dstream.WithMemory(1<<10)))
	long := strings.Repeat("x", 10_000)
	j.send(long).Close()
	j.awaitDrops(1)
	require.NoError(t, j.Close())
	assert.Equal(t, []string{long}, j.lines.Records())
}

func TestSocketTextRefusesUTF16ByName(t *testing.T) {
	j := newSocketJob(t, streamtest.New(time.Second))
	j.send("\xff\xfea\x00\n\x00")
	require.ErrorContains(t, j.Wait(), "UTF-16")
}

func TestStopCountsWhatAnOpenSocketHasSentWithoutATick(t *testing.T) {
	j := newSocketJob(t, streamtest.New(time.Hour))
	conn := j.send("one\n")
	j.await("the first line", func(s dstream.Stats) bool { return s.Buffered > 0 })
	_, err := fmt.Fprint(conn, "two\nunterminated")
	require.NoError(t, err)
	require.NoError(t, j.Close())
	assert.Equal(t, [][]string{{"one", "two", "unterminated"}}, j.lines.Batches())
}

func TestFastSenderIsHeldToTheBudgetAndItsStringsNeverChange(t *testing.T) {
	const budget, total = 16 << 10, 100_000
	p := streamtest.New(time.Second, dstream.WithMemory(budget))
	j := newSocketJob(t, p)
	want := make([]string, total)
	for i := range want {
		want[i] = fmt.Sprintf("line number %06d", i)
	}
	conn := j.send()
	go fmt.Fprintln(conn, strings.Join(want, "\n"))

	for p.Context().Stats().Records < total {
		j.await("more input", func(s dstream.Stats) bool { return s.Buffered > 0 || s.Records == total })
		require.LessOrEqual(t, p.Context().Stats().Buffered, int64(budget))
		require.NoError(t, p.Advance(1))
	}
	j.await("the blocks to be freed", func(s dstream.Stats) bool { return s.Buffered == 0 })
	assert.Greater(t, len(j.lines.Batches()), 100)
	assert.True(t, slices.Equal(want, j.lines.Records()), "the lines kept since their batches differ from those sent")
}

func TestSocketTextRefusesABadAddressAtStart(t *testing.T) {
	for address, want := range map[string]string{
		"localhost":       "use host:port",
		"localhost:nine":  `"nine" is not a port`,
		"localhost:0":     `"0" is not a port`,
		"localhost:65536": `"65536" is not a port`,
	} {
		job := dstream.NewContext(time.Second)
		dstream.SocketText(job, address).Print(1)
		err := job.Start()
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "socket_test.go:")
	}
}
