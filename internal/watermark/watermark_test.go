package watermark

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/messages"
)

const second = int64(time.Second)

// records is a run of one partition that goes from one second of event time to another.
func records(partition string, from, to int64) Run {
	run := Run{Origin: engine.Origin{Stream: "in", Partition: partition}, First: from * second, Last: to * second, High: to * second}
	if from == to {
		run.High = Never
	}
	return run
}

func lags(byPartition map[string]int64) (open []messages.PartitionStatus) {
	for partition, lag := range byPartition {
		open = append(open, messages.PartitionStatus{Stream: "in", Partition: partition, Lag: lag})
	}
	return open
}

func TestWhereTheWatermarkStands(t *testing.T) {
	type step struct {
		at   messages.Time // in seconds, as is want
		open map[string]int64
		runs []Run
		want int64
	}
	both := map[string]int64{"a": 0, "b": 0}
	first := step{1, both, []Run{records("a", 90, 100), records("b", 40, 50)}, 45}
	for name, c := range map[string]struct {
		drift bool
		steps []step
	}{
		"behind the slowest partition": {steps: []step{first, {2, both, []Run{records("b", 60, 70)}, 65}}},
		"never further back":           {steps: []step{first, {2, map[string]int64{"a": 0, "b": 0, "c": 0}, []Run{records("c", 1, 2)}, 45}}},
		"past a partition that is idle": {steps: []step{
			first, {10, both, []Run{records("a", 100, 101)}, 45}, {11, both, nil, 96},
		}},
		"not past a silent one that lags": {steps: []step{first, {60, map[string]int64{"a": 0, "b": 1}, []Run{records("a", 100, 101)}, 45}}},
		"past one that has ended":         {steps: []step{first, {2, map[string]int64{"a": 0}, nil, 95}}},
		"where it was while the partitions are not known": {steps: []step{
			first, {2, map[string]int64{"": 1}, nil, 45}, {3, both, []Run{records("b", 60, 70)}, 65},
		}},
		"not at a lone record far ahead": {steps: []step{
			first, {2, both, []Run{records("a", 9000, 9000), records("b", 9000, 9000)}, 45},
			{3, both, []Run{records("a", 9001, 9001), records("b", 9001, 9001)}, 8996},
		}},
		"behind records without a partition while any partition lags": {steps: []step{
			{1, both, []Run{records(engine.AllPartitions, 40, 50)}, 45},
			{60, map[string]int64{"a": 0, "b": 1}, []Run{records("a", 90, 100)}, 45}, {61, both, nil, 95},
		}},
		"past records of no origin once others have taken their place": {steps: []step{
			{1, both, []Run{{First: 40 * second, Last: 50 * second, High: 50 * second}}, 45},
			{2, map[string]int64{"a": 1}, []Run{records("a", 90, 100)}, 45}, {11, map[string]int64{"a": 1}, nil, 95},
		}},
		"still while all are idle":           {steps: []step{first, {21, both, nil, 95}, {31, both, nil, 95}}},
		"on with batch time if it may drift": {drift: true, steps: []step{first, {21, both, nil, 115}, {31, both, nil, 125}}},
	} {
		t.Run(name, func(t *testing.T) {
			policy := Policy{Lateness: 5 * second, Leap: 3600 * second, Idle: 10_000, Drift: c.drift}
			progress := Start()
			for _, s := range c.steps {
				progress = policy.Advance(progress, Batch{Time: s.at * 1000, Runs: s.runs, Open: lags(s.open)}).Progress
				require.Equal(t, s.want*second, progress.Mark, "after the batch at %d s", s.at)
			}
		})
	}
}
