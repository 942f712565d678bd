package eventtime_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/driver"
)

// A checkpoint opens only if these stay as they are. A line may be added to the file, and none changed.
func TestKindsSettingsAndTablesKeepTheirStoredForm(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	left, _ := eventtime.Assign(streamtest.Batches[event](p).Named("a"), event.time, eventtime.WithLateRecords())
	all := everyOperator(left, eventtime.AssignBatchTime(streamtest.Batches[event](p).Named("b")))
	all["weeks"] = printed(collect(left, eventtime.Weeks("UTC", time.Monday)).Named("weeks"))
	all["months"] = printed(collect(left, eventtime.Months("UTC").Offset(time.Hour)).Named("months"))
	all["corrected"] = printed(collect(left, eventtime.Sessions(time.Hour), eventtime.WithAllowedLateness(time.Minute)).Named("corrected"))
	for _, s := range all {
		streamtest.Record(s.Records())
	}
	var got []string
	for _, op := range (*driver.Job)(p.Context()).Builder().Freeze().Stored() {
		for _, table := range op.Tables {
			got = append(got, fmt.Sprintf("%s | %s | %s | %s | %s", op.Kind, op.Settings, table.Name, table.Key, table.Value))
		}
	}
	slices.Sort(got)
	frozen, err := os.ReadFile("testdata/tables.txt")
	require.NoError(t, err)
	require.Equal(t, strings.Split(strings.TrimSpace(strings.ReplaceAll(string(frozen), "\r", "")), "\n"), slices.Compact(got))
}

func TestTimeOrderAndLateRecordsCanBeAddedToARunningJob(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	build := func(assign []eventtime.WatermarkOption, process ...eventtime.ProcessOption) *streamtest.Recording[string] {
		clicks, _ := eventtime.Assign(streamtest.Batches(p, ann(10), ann(30, 5, 20, 40)), click.time, assign...)
		return streamtest.Record(eventtime.Process(clicks, click.user, func(k *visits, c click) {
			visit(k, c)
			n, _ := k.Get()
			k.Emit(fmt.Sprint(n, " at ", c.Second))
		}, nil, process...).Records())
	}
	build(nil)
	require.NoError(t, p.Run(1))
	p = p.Redeploy()
	out := build([]eventtime.WatermarkOption{eventtime.WithLateRecords()}, eventtime.WithTimeOrder())
	require.NoError(t, p.Run(1))
	require.Equal(t, []string{"2 at 5", "3 at 20", "4 at 30"}, out.Records())
}
