package monitor

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/millrace/millrace/dstream"
)

const (
	namespace = "millrace"
	counter   = prometheus.CounterValue
	gauge     = prometheus.GaugeValue
)

// metric is read from a T, which may have no value for it.
type metric[T any] struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(T) (value float64, ok bool)
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prometheus.BuildFQName(namespace, "", name), help, labels, nil)
}

func (m metric[T]) collect(out chan<- prometheus.Metric, from T, labels ...string) {
	if value, ok := m.read(from); ok {
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, value, labels...)
	}
}

var (
	stateDesc  = describe("job_state", "1 for the state that the job is in, and 0 for the others.", "state")
	missedDesc = describe("monitor_missed_events_total", "Events that the monitor was too slow for, and that its histograms lack.")
	customDesc = describe("custom_total", "A counter of the program's own.", "name")
)

var jobMetrics = []metric[dstream.Status]{
	{describe("batches_total", "Batches completed."), counter,
		func(s dstream.Status) (float64, bool) { return float64(s.Batches), true }},
	{describe("batch_interval_seconds", "The batch interval."), gauge,
		func(s dstream.Status) (float64, bool) { return s.Interval.Seconds(), true }},
	{describe("last_batch_timestamp_seconds", "When a batch last completed."), gauge,
		func(s dstream.Status) (float64, bool) { return timestamp(s.LastBatch) }},
	{describe("budget_used_bytes", "Input in memory that no batch has consumed yet."), gauge,
		func(s dstream.Status) (float64, bool) { return float64(s.Buffered), true }},
	{describe("budget_limit_bytes", "The byte budget."), gauge,
		func(s dstream.Status) (float64, bool) { return float64(s.Budget), true }},
	{describe("input_held", "1 while input is being held back."), gauge,
		func(s dstream.Status) (float64, bool) { return indicator(s.Holding != ""), true }},
	{describe("checkpoint_age_seconds", "Time since the last batch that the checkpoint holds."), gauge,
		func(s dstream.Status) (float64, bool) {
			return max(s.Time.Sub(s.Checkpoint).Seconds(), 0), !s.Checkpoint.IsZero()
		}},
	{describe("restore_progress_ratio", "How much of the checkpoint has been loaded."), gauge,
		func(s dstream.Status) (float64, bool) { return s.Restored, s.Durable }},
	{describe("savepoint_timestamp_seconds", "When the latest savepoint was taken."), gauge,
		func(s dstream.Status) (float64, bool) { return timestamp(s.Savepoint.Taken) }},
	{describe("savepoint_bytes", "The size of the latest savepoint."), gauge,
		func(s dstream.Status) (float64, bool) { return float64(s.Savepoint.Bytes), !s.Savepoint.Taken.IsZero() }},
	{describe("savepoint_failing", "1 while the latest try at a savepoint has failed."), gauge,
		func(s dstream.Status) (float64, bool) { return indicator(s.SavepointErr != nil), s.Durable }},
	{describe("cluster_nodes", "Nodes in the cluster."), gauge,
		func(s dstream.Status) (float64, bool) { return float64(len(s.Nodes)), s.Nodes != nil }},
}

// Each has one label, whose value is the operator's name.
var operatorMetrics = []metric[dstream.OperatorStatus]{
	{describe("input_records_total", "Records that completed batches took from the source.", "source"), counter,
		func(op dstream.OperatorStatus) (float64, bool) { return float64(op.Records), op.Source }},
	{describe("source_lag", "Input that the source has yet to read, in its own unit.", "source"), gauge,
		func(op dstream.OperatorStatus) (float64, bool) { return float64(op.Lag), op.Source }},
	{describe("source_gaps_total", "Stretches of input that were gone before they could be read.", "source"), counter,
		func(op dstream.OperatorStatus) (float64, bool) { return float64(op.Gaps), op.Source }},
	{describe("operator_records_total", "Records that the operator took in.", "operator"), counter,
		func(op dstream.OperatorStatus) (float64, bool) { return float64(op.Records), true }},
	{describe("operator_busy_seconds_total", "The operator's share of the processing time.", "operator"), counter,
		func(op dstream.OperatorStatus) (float64, bool) { return op.Spent.Seconds(), true }},
	{describe("state_entries", "Keys and records that the operator holds.", "operator"), gauge,
		func(op dstream.OperatorStatus) (float64, bool) {
			return float64(op.StateSize), !op.Source && !op.Output
		}},
	{describe("rejected_records_total", "Records set aside as unusable.", "operator"), counter,
		func(op dstream.OperatorStatus) (float64, bool) { return float64(op.Rejected), true }},
	{describe("late_records_total", "Records that came after the watermark had passed them.", "operator"), counter,
		func(op dstream.OperatorStatus) (float64, bool) { return float64(op.Late), true }},
	{describe("watermark_timestamp_seconds", "How far event time has come.", "operator"), gauge,
		func(op dstream.OperatorStatus) (float64, bool) { return timestamp(op.Watermark) }},
	{describe("restarts_total", "Failures of the source or sink that were tried again.", "operator"), counter,
		func(op dstream.OperatorStatus) (float64, bool) { return float64(op.Restarts), mayFail(op) }},
	{describe("operator_failing", "1 while the source or sink has yet to recover from a failure.", "operator"), gauge,
		func(op dstream.OperatorStatus) (float64, bool) { return indicator(op.Failing), mayFail(op) }},
}

// mayFail reports whether an operator is known to talk to a system outside the job.
func mayFail(op dstream.OperatorStatus) bool { return op.Source || op.Output || op.Restarts > 0 }

func timestamp(t time.Time) (float64, bool) { return float64(t.UnixMilli()) / 1000, !t.IsZero() }

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Describe implements [prometheus.Collector].
func (m *Monitor) Describe(out chan<- *prometheus.Desc) {
	out <- stateDesc
	out <- missedDesc
	out <- customDesc
	for _, metric := range slices.Concat(jobMetrics, jobMeasures) {
		out <- metric.desc
	}
	for _, metric := range slices.Concat(operatorMetrics, operatorMeasures) {
		out <- metric.desc
	}
	for _, histogram := range m.timings.all() {
		histogram.Describe(out)
	}
}

// Collect implements [prometheus.Collector]. Labels hold only states and operators' names. To put
// several jobs in one registry, tell them apart with [prometheus.WrapRegistererWith].
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	status, verdict := m.verdict()
	for _, s := range states {
		out <- prometheus.MustNewConstMetric(stateDesc, gauge, indicator(s == verdict.State), string(s))
	}
	out <- prometheus.MustNewConstMetric(missedDesc, counter, float64(m.listener.Missed()))
	for _, metric := range slices.Concat(jobMetrics, jobMeasures) {
		metric.collect(out, status)
	}
	for _, metric := range slices.Concat(operatorMetrics, operatorMeasures) {
		for _, op := range status.Operators {
			metric.collect(out, op, op.Name)
		}
	}
	for _, c := range status.Counters {
		out <- prometheus.MustNewConstMetric(customDesc, counter, float64(c.Value), c.Name)
	}
	for _, histogram := range m.timings.all() {
		histogram.Collect(out)
	}
}

// timings are the metrics that come from events.
type timings struct {
	delay, batch, checkpoint, restore prometheus.Histogram
	output                            *prometheus.HistogramVec
}

func newTimings() timings {
	buckets := []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}
	options := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}
	}
	return timings{
		delay:      prometheus.NewHistogram(options("batch_delay_seconds", "Time from when a batch was due to its start.")),
		batch:      prometheus.NewHistogram(options("batch_duration_seconds", "Processing time of a batch.")),
		checkpoint: prometheus.NewHistogram(options("checkpoint_duration_seconds", "Time to encode and store a checkpoint.")),
		restore:    prometheus.NewHistogram(options("restore_duration_seconds", "Time to load the checkpoint, at a start or a change of members.")),
		output:     prometheus.NewHistogramVec(options("output_duration_seconds", "Time of an output in a batch, with the work that it set off."), []string{"operator"}),
	}
}

func (t timings) all() []prometheus.Collector {
	return []prometheus.Collector{t.delay, t.batch, t.checkpoint, t.restore, t.output}
}

func (t timings) observe(e dstream.Event) {
	switch e.Kind {
	case dstream.BatchCompleted:
		t.delay.Observe(e.Delay.Seconds())
		t.batch.Observe(e.Duration.Seconds())
	case dstream.OutputCompleted:
		t.output.WithLabelValues(e.Operator).Observe(e.Duration.Seconds())
	case dstream.RestoreCompleted:
		t.restore.Observe(e.Duration.Seconds())
	case dstream.CheckpointWritten:
		t.checkpoint.Observe(e.Duration.Seconds())
	}
}

// metricsHandler serves the metrics of the job, the Go runtime and the process.
func metricsHandler(m *Monitor) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
