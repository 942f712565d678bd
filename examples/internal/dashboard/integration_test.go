//go:build integration

package dashboard_test

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

func get(t *testing.T, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func TestIntegrationExamplesServeTheDashboard(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "log")
	for name, args := range map[string][]string{
		"wordcount":   {"-batches", "100000"},
		"accesslog":   {"-follow", absent},
		"payments":    {"-follow", absent, absent},
		"receiver":    {"-listen", "127.0.0.1:0"},
		"recoverable": {"-checkpoint", t.TempDir(), "-out", t.TempDir(), "-dir", t.TempDir()},
	} {
		t.Run(name, func(t *testing.T) {
			p := proctest.Start(t, proctest.Build(t, "../../"+name), append([]string{"-batch", "100ms", "-ui", ":0"}, args...)...)
			url := p.AwaitLog(`dashboard at (\S+)\n`)
			assert.Contains(t, get(t, url), "<title>Millrace")
			p.Await("the source's metric", func() bool {
				return strings.Contains(get(t, url+"metrics"), "\nmillrace_input_records_total{source=")
			})
			p.Stop()
		})
	}
}
