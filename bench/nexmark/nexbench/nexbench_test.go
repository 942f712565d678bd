//go:build linux

package main

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runScript(t *testing.T, timeout time.Duration, script string) error {
	e := engine{"script", `run() { cd "$3" && ` + script + `; }; run`}
	_, err := runEngine(t.Context(), config{timeout: timeout}, e, task{query: 7, want: []string{"a", "b", "b"}})
	return err
}

func TestRowsMayComeInAnyOrderAndFile(t *testing.T) {
	assert.NoError(t, runScript(t, time.Minute,
		`mkdir d _tmp && echo b >one && printf 'b\na' >d/two && echo x | tee .part _tmp/three >_SUCCESS`))
}

func TestFlawedEnginesFail(t *testing.T) {
	for script, want := range map[string]string{
		`true`:                            "3 of 3 are missing",
		`printf 'a\nb\n' >f`:              `1 of 3 are missing ["b"]`,
		`printf 'a\na\nb\nb\n' >f`:        `1 are extra ["a"]`,
		`printf 'a\nb\nb\n' >f && exit 3`: "exit status 3",
	} {
		assert.ErrorContains(t, runScript(t, time.Minute, script), want, script)
	}
	assert.ErrorContains(t, runScript(t, 50*time.Millisecond, "sleep 60"), "-timeout 50ms")
}

func TestWarmRateLeavesOutTheShortRun(t *testing.T) {
	const s = time.Second
	cores := runtime.NumCPU()
	cfg := config{events: int64(cores) * 30e6, warmup: int64(cores) * 10e6, runs: 3}
	var table strings.Builder
	require.NoError(t, writeTable(&table, cfg, []result{
		{
			engine: "good", query: 5, rows: 9,
			short: []cost{{10 * s, 12 * s}, {99 * s, 99 * s}, {9 * s, 11 * s}},
			full:  []cost{{14 * s, 21 * s}, {15 * s, 22 * s}, {16 * s, 23 * s}},
		},
		{engine: "bad", query: 5, err: errors.New("wrong rows")},
	}))
	lines := strings.Split(table.String(), "\n")
	assert.Equal(t, strings.Fields(fmt.Sprintf("5 good 9 10.00 15.00 2.00 4.00 %d.00", 2*cores)), strings.Fields(lines[2]))
	assert.Equal(t, []string{"5", "bad", "FAILED"}, strings.Fields(lines[3]))
}
