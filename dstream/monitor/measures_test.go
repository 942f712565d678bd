package monitor

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

func metricNames() (names []string) {
	descriptions := make(chan *prometheus.Desc, 1000)
	New(dstream.NewContext(0)).Describe(descriptions)
	close(descriptions)
	for d := range descriptions {
		names = append(names, regexp.MustCompile(`"millrace_(\w+)"`).FindStringSubmatch(d.String())[1])
	}
	return names
}

func TestEveryMeasureOfTheLibraryIsAMetric(t *testing.T) {
	names, use, found := metricNames(), regexp.MustCompile(`\.(Counter|Gauge)\("(\w+)"\)`), 0
	for _, root := range []string{"../../internal", "../../dstream"} {
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for line := range strings.Lines(string(source)) {
				code, _, _ := strings.Cut(line, "//")
				for _, match := range use.FindAllStringSubmatch(code, -1) {
					found++
					name := metricName(match[2], map[string]prometheus.ValueType{"Counter": counter, "Gauge": gauge}[match[1]])
					assert.True(t, slices.Contains(names, name), "%s of %s needs a row in measures.go", name, path)
				}
			}
			return err
		}))
	}
	assert.Positive(t, found)
}

func TestEveryMetricIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/monitoring.md")
	require.NoError(t, err)
	for _, name := range metricNames() {
		assert.True(t, strings.Contains(string(manual), "`"+name+"`"), name)
	}
}

func TestAUsersCounterIsAMetricWhateverItsName(t *testing.T) {
	r := newRig(t)
	r.job.Counter("orders \"refused\"").Add(3)
	r.job.Counter("\xff").Add(1)
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(r.Monitor))
	_, err := registry.Gather()
	require.NoError(t, err)
	assert.Contains(t, r.get("/metrics").Body.String(), `millrace_custom_total{name="orders \"refused\""} 3`)
	assert.Equal(t, map[string]int64{`orders "refused"`: 3, "\uFFFD": 1}, r.report().Counters)
}
