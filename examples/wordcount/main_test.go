package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

var printedPair = regexp.MustCompile(`(?m)^\((.*),(\d+)\)$`)

// totals adds up the printed counts, and returns them in the order printed too.
func totals(output string) (byWord map[string]int, inOrder []int) {
	byWord = map[string]int{}
	for _, match := range printedPair.FindAllStringSubmatch(output, -1) {
		n, _ := strconv.Atoi(match[2])
		byWord[match[1]] += n
		inOrder = append(inOrder, n)
	}
	return byWord, inOrder
}

// serve starts the command against a server that sends text and hangs up, and returns once it has read all.
func serve(t *testing.T, binary, text string, flags ...string) *proctest.Process {
	if runtime.GOOS == "windows" {
		t.Skip("a test cannot send Ctrl-C on Windows")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	p := proctest.Start(t, binary, append(flags, host, port)...)
	conn, err := listener.Accept()
	require.NoError(t, err)
	_, err = fmt.Fprint(conn, text)
	require.NoError(t, err)
	conn.Close()
	p.AwaitLog("closed the connection")
	return p
}

func TestWordCount(t *testing.T) {
	binary := proctest.Build(t, ".")

	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	book, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(goroot)), "src/testdata/Isaac.Newton-Opticks.txt"))
	require.NoError(t, err)
	want := map[string]int{}
	for word := range strings.FieldsSeq(string(book)) {
		want[word]++
	}

	for name, flags := range map[string][]string{
		"a book is counted exactly":         {"-batch", "10ms"},
		"also in a small budget":            {"-batch", "10ms", "-memory", "32KiB"},
		"also with a checkpoint":            {"-batch", "10ms", "-checkpoint", t.TempDir()},
		"Ctrl-C does not wait for the tick": {"-batch", "1000h"},
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, binary, string(book), append(flags, "-top", "0")...)
			p.Stop()
			got, _ := totals(p.Stdout())
			assert.Equal(t, want, got)
		})
	}

	t.Run("the most frequent come first", func(t *testing.T) {
		p := serve(t, binary, string(book), "-batch", "1000h", "-top", "5")
		p.Stop()
		got, counts := totals(p.Stdout())
		assert.Equal(t, want["the"], got["the"])
		assert.Len(t, counts, 5)
		assert.True(t, slices.IsSortedFunc(counts, func(a, b int) int { return b - a }), counts)
		assert.Regexp(t, `^-{43}\nTime: \d+ ms\n-{43}\n(\(.*\)\n){5}\.\.\.\n\n$`, p.Stdout())
	})

	t.Run("with no address it counts its own text and ends", func(t *testing.T) {
		p := proctest.Start(t, binary, "-batch", "500ms")
		require.Zero(t, p.Wait(), p.Stderr())
		got, _ := totals(p.Stdout())
		assert.Equal(t, 3, strings.Count(p.Stdout(), "Time: "))
		assert.Positive(t, got["the"])
	})

	for cause, args := range map[string][]string{
		"the batch interval is 0s": {"-batch", "0"},
		`"http" is not a port`:     {"127.0.0.1", "http"},
		"give HOST and PORT":       {"127.0.0.1"},
		"a size such as 64MiB":     {"-memory", "lots"},
	} {
		t.Run(cause, func(t *testing.T) {
			p := proctest.Start(t, binary, args...)
			assert.Equal(t, 1, p.Wait())
			assert.Contains(t, p.Stderr(), cause)
		})
	}
}
