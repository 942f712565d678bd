package dstream_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestTailFilesGivesEachLineOnceWithItsPath(t *testing.T) {
	j := newCopyJob(t, func(c *dstream.Context, in string) *dstream.DStream[string] {
		logs := dstream.TailFiles(c, filepath.Join(in, "*"))
		return dstream.Map(logs, func(line dstream.LogLine) string { return filepath.Base(line.Path) + ":" + line.Text })
	})
	j.drop("a.log", "\ufeffone\r\n\r\n")
	want := "a.log:one\na.log:\n"
	j.reach(want, j.CrashInBatch)

	file, err := os.OpenFile(filepath.Join(j.in, "a.log"), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteString("two\n")
	require.NoError(t, err)
	require.NoError(t, file.Close())
	j.rename("a.log", "a.log.1")
	j.drop("a.log", "three\n")
	want += "a.log:two\na.log:three\n"
	j.reach(want, j.tick)

	j.drop("b.log", "uno\n")
	j.reach(want+"b.log:uno\n", j.tick)
}

func TestTailFilesRefusesAMalformedPattern(t *testing.T) {
	p := streamtest.New(time.Second)
	streamtest.Record(dstream.TailFiles(p.Context(), "logs/["))
	require.ErrorContains(t, p.Start(), "is malformed")
}
