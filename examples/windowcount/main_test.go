package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

func TestAnOpenWindowSurvivesAKill(t *testing.T) {
	binary := proctest.Build(t, ".")
	t.Chdir(t.TempDir())
	log := "2020-01-02T15:04:05Z a\n2020-01-02T15:05:10Z b\n"
	count := func(files int) (text []byte) {
		require.NoError(t, os.WriteFile("events.log", []byte(log), 0o600))
		p := proctest.Start(t, binary)
		var paths []string
		p.Await("a closed window", func() bool {
			paths, _ = filepath.Glob("counts/*.jsonl")
			return len(paths) == files
		})
		p.Kill()
		text, err := os.ReadFile(paths[files-1])
		require.NoError(t, err)
		return text
	}
	require.JSONEq(t, `{"key":"a","start":"2020-01-02T15:04:00Z","end":"2020-01-02T15:05:00Z","value":1,"closed":true}`, string(count(1)))
	log += "2020-01-02T15:05:20Z b\n2020-01-02T15:06:10Z c\n"
	require.JSONEq(t, `{"key":"b","start":"2020-01-02T15:05:00Z","end":"2020-01-02T15:06:00Z","value":2,"closed":true}`, string(count(2)))
}
