package monitor

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

func (r *rig) probes() [2]int { return [2]int{r.get("/healthz").Code, r.get("/readyz").Code} }

func TestHealthyJobKeepsUp(t *testing.T) {
	r := healthy(t)
	s := r.report()
	assert.Equal(t, verdict{keepingUp, "Keeping up", "Batches take 200ms of the 1s interval.", ""}, s.Verdict)
	assert.Equal(t, point{Rate: 2, Duration: 0.2}, s.Recent)
	assert.Equal(t, []output{{Name: "store", Duration: 0.2}}, s.Latest[0].Outputs)
	assert.Empty(t, s.Troubled)
	assert.Equal(t, [2]int{200, 200}, r.probes())

	metrics := r.get("/metrics").Body.String()
	for _, line := range []string{
		`millrace_input_records_total{source="lines"} 10`, `millrace_batches_total 5`, `millrace_job_state{state="ok"} 1`,
		`millrace_job_state{state="slowed"} 0`, `millrace_operator_records_total{operator="TryMap"} 25`,
		`millrace_rejected_records_total{operator="TryMap"} 5`, `millrace_state_entries{operator="totals"} 3`,
		`millrace_batch_duration_seconds_bucket{le="0.1"} 0`, `millrace_batch_duration_seconds_bucket{le="0.25"} 5`,
		`millrace_batch_delay_seconds_count 5`, `millrace_operator_busy_seconds_total{operator="store"} 1`,
		`millrace_checkpoint_age_seconds 0.2`, `millrace_budget_used_bytes 0`, `millrace_source_lag{source="lines"} 0`,
	} {
		assert.Contains(t, metrics, "\n"+line+"\n")
	}
	data := r.get("/status.json").Body.String()
	assert.True(t, json.Valid([]byte(data)))
	assert.NotContains(t, data+metrics, secretRecord)
}

func TestOverloadedJobNamesItsSlowOutputAndThenItsStall(t *testing.T) {
	r := overloaded(t)
	s := r.report()
	assert.Equal(t, verdict{slowed, "Slowed by store", "Batches take 1.5s, against an interval of 1s, and spend 100% of it there.", "store"}, s.Verdict)
	assert.Len(t, s.Troubled, 8)
	assert.InDelta(t, 3.5, s.Latest[7].Delay, 0)
	assert.Equal(t, [2]int{200, 200}, r.probes())

	r.clock.Advance(6 * time.Second)
	s = r.await(func(s report) bool { return s.Verdict.Summary == "Stalled on store" })
	assert.Equal(t, "One batch has run for 6s, against an interval of 1s.", s.Verdict.Detail)
	assert.Equal(t, [2]int{200, 503}, r.probes())
}

func TestFailingJobShowsItsErrorWithoutCredentials(t *testing.T) {
	const masked = "postgres://ann:xxxxx@db/app refused " + markup
	r := failing(t)
	assert.Equal(t, verdict{stalled, "Stalled on <b>store</b>, which keeps failing", masked, "<b>store</b>"}, r.report().Verdict)
	assert.Contains(t, r.get("/metrics").Body.String(), `millrace_operator_failing{operator="<b>store</b>"} 1`)

	s := r.fail()
	assert.Equal(t, "Failed in <b>store</b>", s.Verdict.Summary)
	assert.Equal(t, 1, s.Troubled[0].Outputs[0].Retries)
	assert.Contains(t, s.Troubled[0].Error, masked)
	assert.Equal(t, [2]int{503, 503}, r.probes())
	for _, path := range []string{"/status.json", "/metrics", "/healthz"} {
		assert.NotContains(t, r.get(path).Body.String(), "hunter2")
	}
}

func TestJobThatCannotStartSaysWhy(t *testing.T) {
	r := newRig(t)
	require.Error(t, r.job.Start())
	assert.Contains(t, r.report().Verdict.Detail, "no output operation")
	assert.Equal(t, 200, r.get("/metrics").Code)
}

func TestAnyNameMakesAValidLabelAndJobsShareARegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, name := range []string{"one", "two"} {
		r := newRig(t)
		for _, output := range []string{"\xff", "\xfe", "a\n\"b\"", "same", "same", "same#2"} {
			r.output(output, func() error { return nil })
		}
		require.NoError(t, prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": name}, registry).Register(r.Monitor))
		r.start()
		r.run(1)
	}
	families, err := registry.Gather()
	require.NoError(t, err)
	series := map[string]int{}
	for _, family := range families {
		series[family.GetName()] = len(family.GetMetric())
	}
	assert.Equal(t, 12, series["millrace_output_duration_seconds"])
}

func TestHandlerWorksUnderAnyPrefix(t *testing.T) {
	m, mux := New(dstream.NewContext(time.Second)), http.NewServeMux()
	mux.Handle("/kept/metrics/", m)
	mux.Handle("/stripped/", http.StripPrefix("/stripped/", m))
	mux.Handle("/bare", http.StripPrefix("/bare", m))
	mux.Handle("/bare/", http.StripPrefix("/bare", m))
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, prefix := range []string{"/kept/metrics", "/stripped", "/bare"} {
		for path, want := range map[string]string{
			"": "<title>Millrace", "/?a=b": "<title>Millrace", "/main.js": "status.json", "/status.json": `"state":"starting"`,
			"/metrics": "millrace_batches_total 0", "/healthz": "Starting", "/monitor.go": "not found",
		} {
			response, err := server.Client().Get(server.URL + prefix + path)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Contains(t, string(body), want, prefix+path)
			assert.True(t, strings.HasPrefix(response.Request.URL.Path, prefix+"/"), prefix+path)
		}
	}
}

func TestHandlerIsReadOnly(t *testing.T) {
	w := httptest.NewRecorder()
	New(dstream.NewContext(time.Second)).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/status.json", nil))
	assert.Equal(t, http.StatusMethodNotAllowed, w.Code)
}

func TestServeBindsLoopbackAndExplainsABadAddress(t *testing.T) {
	job := dstream.NewContext(time.Second)
	server, err := Serve(job, ":0")
	require.NoError(t, err)
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+/$`, server.URL())

	_, err = Serve(job, server.address.String())
	require.ErrorContains(t, err, "free that address")
	_, err = Serve(job, "4040")
	require.ErrorContains(t, err, "use host:port")
	require.NoError(t, server.Close())
	require.NoError(t, server.Close())
}
