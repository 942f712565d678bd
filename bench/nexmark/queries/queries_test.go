package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/bench/nexmark"
	"github.com/millrace/millrace/rdd"
)

func TestQueriesEqualTheModels(t *testing.T) {
	events, file := nexmark.Generate(1, 20_000, 300), filepath.Join(t.TempDir(), "events")
	var text bytes.Buffer
	require.NoError(t, nexmark.WriteEvents(&text, events))
	require.NoError(t, os.WriteFile(file, text.Bytes(), 0o600))
	for number, model := range nexmark.Models {
		out := t.TempDir()
		require.NoError(t, run(10*time.Millisecond, strconv.Itoa(number), file, out, t.TempDir()))
		rows, err := rdd.TextFile(out).SortFunc(strings.Compare).Collect(t.Context())
		require.NoError(t, err)
		require.NotEmpty(t, rows)
		require.Equal(t, slices.Sorted(slices.Values(model(events))), rows, "query %d", number)
	}
}

func TestEveryFieldIsChecked(t *testing.T) {
	for _, line := range []string{"", "B", "X,1", "B,1,2,3", "B,1,2,3,", "B,1,2,3,4,5", "B,1,2x,3,4", "A,1,2,3,4,5,x,7,item", "P,1,2,name,city"} {
		require.Panics(t, func() { new(event).parse(line) }, line)
	}
}
