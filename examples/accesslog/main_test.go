package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

const windows = "2020-01-02T10:00:00Z\t/\t2\t0\n2020-01-02T10:00:00Z\t/pay\t2\t1\n2020-01-02T10:01:00Z\t/a%20b\t1\t1\n"

// logLine is a request so many seconds after 10:00.
func logLine(second int, path string, status int) string {
	at := time.Date(2020, 1, 2, 10, 0, second, 0, time.UTC)
	return fmt.Sprintf(`192.0.2.1 - - [%s] "GET %s HTTP/1.1" %d 12 "-" "curl"`+"\n", at.Format(timeLayout), path, status)
}

func appendTo(t *testing.T, path, text string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	_, err = file.WriteString(text)
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func TestCommand(t *testing.T) {
	binary := proctest.Build(t, ".")
	sample, err := os.ReadFile("testdata/access.log")
	require.NoError(t, err)

	for name, text := range map[string]string{
		"a clean file":                   string(sample),
		"a BOM, CRLF and no last ending": "\ufeff" + strings.TrimSpace(strings.ReplaceAll(string(sample), "\n", "\r\n\r\n")),
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "access.log")
			appendTo(t, path, text)
			p := proctest.Start(t, binary, path)
			require.Zero(t, p.Wait())
			require.Equal(t, windows, p.Stdout())
			require.Contains(t, p.Stderr(), "in all: 1 malformed, 0 late")
		})
	}

	t.Run("is exact on a log that is shuffled within each minute", func(t *testing.T) {
		path, random := filepath.Join(t.TempDir(), "access.log"), rand.New(rand.NewPCG(1, 2))
		var lines []string
		var want string
		for minute := range 5 {
			for _, second := range random.Perm(60) {
				lines = append(lines, strings.Replace(logLine(60*minute+second, "/a", 200), " 12 ", fmt.Sprintf(" %d ", second/2), 1))
			}
			want += fmt.Sprintf("2020-01-02T10:0%d:00Z\t/a\t60\t0\t29\n", minute)
		}
		appendTo(t, path, "")
		p := proctest.Start(t, binary, "-p99", "-follow", "-batch", "10ms", path)
		// Each piece ends in the middle of a minute, and the next waits for the batch that has read it.
		for minute := range 4 {
			appendTo(t, path, strings.Join(lines[max(60*minute-30, 0):60*minute+30], ""))
			p.Await("a window", func() bool { return strings.Count(p.Stdout(), "\n") == minute })
		}
		appendTo(t, path, strings.Join(lines[210:], "")+logLine(1000, "/end", 200))
		p.Await("the last window", func() bool { return strings.Count(p.Stdout(), "\n") == 5 })
		require.Equal(t, want, p.Stdout())
		p.Stop()
		require.Contains(t, p.Stderr(), "in all: 0 malformed, 0 late")
	})

	// The fixture has read its two lines, so its watermark is at second 65.
	t.Run("opens a checkpoint of version 1", func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
		t.Chdir(dir)
		appendTo(t, "access.log", logLine(61, "/b", 500)+logLine(130, "/c", 200))
		p := proctest.Start(t, binary, "-p99", "-follow", "-batch", "10ms", "-checkpoint", "checkpoint", "access.log")
		p.Await("the window that was open", func() bool { return p.Stdout() != "" })
		p.Stop()
		require.Equal(t, "2020-01-02T10:01:00Z\t/b\t2\t1\t-\n", p.Stdout())
	})

	t.Run("follows a rotation while it was down, and counts a late line", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "access.log")
		args := []string{"-follow", "-batch", "10ms", "-checkpoint", t.TempDir(), path}
		appendTo(t, path, logLine(0, "/a", 200)+logLine(75, "/b", 200))
		p := proctest.Start(t, binary, args...)
		p.Await("the first window", func() bool { return p.Stdout() != "" })
		p.Stop()
		appendTo(t, path, logLine(76, "/b", 500)+logLine(1, "/a", 200))
		require.NoError(t, os.Rename(path, path+".1"))
		appendTo(t, path, logLine(130, "/c", 200))
		p = proctest.Start(t, binary, args...)
		p.Await("the second window", func() bool { return p.Stdout() != "" })
		p.Stop()
		require.Equal(t, "2020-01-02T10:01:00Z\t/b\t2\t1\n", p.Stdout())
		require.Contains(t, p.Stderr(), "in all: 0 malformed, 1 late")
	})
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	good := strings.TrimSpace(logLine(0, "/a", 200))
	for cause, line := range map[string]string{
		"no [time]":        "a title",
		"the time":         strings.Replace(good, "02/Jan/2020", "2020-01-02", 1),
		"no closing quote": good[:55],
		"the request":      strings.Replace(good, "GET /a HTTP/1.1", `\x16\x03`, 1),
		"the status":       strings.Replace(good, " 200 ", " OK ", 1),
		`"agent"`:          good[:len(good)-1],
	} {
		_, err := parse(line)
		require.ErrorContains(t, err, cause)
	}
}
