//go:build integration

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

func TestIntegrationFlumeFeedsTheJobAcrossARestart(t *testing.T) {
	jars := os.Getenv("MILLRACE_FLUME_JARS")
	require.DirExists(t, jars, `run: scripts/servers install tools; eval "$(scripts/servers env)"`)
	settings, err := os.ReadFile("flume.conf")
	require.NoError(t, err)
	s := newSite(t, proctest.Build(t, "."))
	job := s.start("-listen", ":0")
	address := job.AwaitLog(`listening.* address=(\S+)\s`)

	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("spool", 0o700))
	spool := func(name, line string) {
		require.NoError(t, os.WriteFile(name, []byte(strings.Repeat(line, 50)), 0o600))
		require.NoError(t, os.Rename(name, filepath.Join("spool", name)))
	}
	require.NoError(t, os.WriteFile("flume.conf", []byte(strings.Replace(string(settings), "127.0.0.1:8080", address, 1)), 0o600))
	spool("1", "größe mill\n")
	agent := proctest.Start(t, "java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", filepath.Join(jars, "*"),
		"org.apache.flume.node.Application", "-n", "agent", "-f", "flume.conf")
	agent.Await("the first file", func() bool { return s.Read()["mill"] >= 50 })

	job.Stop()
	spool("2", "mill race\n")
	agent.AwaitLog("Connection refused")
	job = s.start("-listen", address)
	agent.Await("the second file", func() bool { return s.Read()["race"] >= 50 })
	require.Equal(t, map[string]int{"größe": 50, "mill": 100, "race": 50}, s.finish(job))
}
