//go:build integration

package main

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/pgtest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

func TestIntegrationTableIsExactAcrossKills(t *testing.T) {
	const minutes = 10
	binary, schema, path := proctest.Build(t, "."), pgtest.New(t), filepath.Join(t.TempDir(), "access.log")
	args := []string{"-follow", "-batch", "10ms", "-checkpoint", t.TempDir(), "-postgres", schema.URL, path}
	const hostile = "/';drop%20table%20route_windows;--"
	var want []string
	for minute := range minutes + 1 {
		appendTo(t, path, logLine(60*minute+20, hostile, 200)+logLine(60*minute+30, hostile, 503))
		p := proctest.Start(t, binary, args...)
		if minute == minutes {
			p.Await("the last window", func() bool { return len(schema.Lines("select 1 from route_windows")) == minutes })
			p.Stop()
			break
		}
		if minute%2 == 1 {
			p.Await("a window", func() bool { return p.Stdout() != "" })
		} else {
			time.Sleep(time.Duration(minute) * 10 * time.Millisecond)
		}
		p.Kill()
		want = append(want, fmt.Sprintf("%d\t%s\t2\t1", minute, hostile))
	}
	require.Equal(t, want, schema.Lines("select extract(minute from window_start), path, requests, errors from route_windows order by 1"))
}

func TestIntegrationP99AddsAColumn(t *testing.T) {
	binary, schema := proctest.Build(t, "."), pgtest.New(t)
	for minute, flags := range [][]string{nil, {"-p99"}} {
		path := filepath.Join(t.TempDir(), "access.log")
		appendTo(t, path, logLine(60*minute, "/a", 200))
		require.Zero(t, proctest.Start(t, binary, append(flags, "-postgres", schema.URL, path)...).Wait())
		require.Equal(t, []string{fmt.Sprint(4 + minute)}, schema.Lines(
			"select count(*) from information_schema.columns where table_name = 'route_windows' and table_schema = current_schema()"))
	}
	require.Equal(t, []string{"-1", "12"}, schema.Lines("select coalesce(p99_bytes, -1) from route_windows order by window_start"))
}
