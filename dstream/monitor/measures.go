package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace/millrace/dstream"
)

// A registry must be told of every metric before the job runs, so each [dstream.Measure] has a row here.
var (
	jobMeasures = []metric[dstream.Status]{
		jobMeasure("state_memory_bytes", gauge, "State in memory, of a job that keeps state on disk."),
		jobMeasure("state_disk_bytes", gauge, "The size of the files of the state on disk."),
		jobMeasure("state_hits", counter, "Keys that a batch found in memory, where state no longer fits there."),
		jobMeasure("state_misses", counter, "Keys that a batch had to look for on disk."),
	}

	operatorMeasures = []metric[dstream.OperatorStatus]{
		operatorMeasure("refused_pushes", counter, "Pushes and requests that were refused because the job was full or not running."),
		operatorMeasure("bad_requests", counter, "Requests that were refused because of their body."),
		operatorMeasure("open_files", gauge, "Files that the sink has begun and not yet published."),
		operatorMeasure("open_bytes", gauge, "The size of those files."),
		operatorMeasure("waiting_for_table", gauge, "1 while a join holds its records until a table has read its backlog."),
		operatorMeasure("calls_in_flight", gauge, "Calls of a service that are under way."),
		operatorMeasure("calls", counter, "Calls of a service."),
		operatorMeasure("answers_replayed", counter, "Answers that a replay took from the log, without a call."),
	}
)

func jobMeasure(name string, kind prometheus.ValueType, help string) metric[dstream.Status] {
	return metric[dstream.Status]{describe(metricName(name, kind), help), kind, func(s dstream.Status) (float64, bool) {
		value, ok := find(s.Measures, name)
		return float64(value), ok
	}}
}

func operatorMeasure(name string, kind prometheus.ValueType, help string) metric[dstream.OperatorStatus] {
	return metric[dstream.OperatorStatus]{describe(metricName(name, kind), help, "operator"), kind, func(op dstream.OperatorStatus) (float64, bool) {
		value, ok := find(op.Measures, name)
		return float64(value), ok
	}}
}

func metricName(measure string, kind prometheus.ValueType) string {
	if kind == counter {
		return measure + "_total"
	}
	return measure
}

func find(measures []dstream.Measure, name string) (value int64, ok bool) {
	for _, m := range measures {
		if m.Name == name {
			return m.Value, true
		}
	}
	return 0, false
}
