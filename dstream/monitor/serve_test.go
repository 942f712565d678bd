package monitor

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

func TestServerOnLoopbackRefusesAForeignHost(t *testing.T) {
	server, err := Serve(dstream.NewContext(time.Second), ":0")
	require.NoError(t, err)
	defer server.Close()
	status := func(host string) int {
		request, err := http.NewRequest(http.MethodGet, server.URL()+"status.json", nil)
		require.NoError(t, err)
		request.Host, request.Close = host, true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	assert.Equal(t, http.StatusOK, status("localhost:4040"))
	assert.Equal(t, http.StatusForbidden, status("jobs.example"))
	server.AllowHosts("jobs.example")
	assert.Equal(t, http.StatusOK, status("jobs.example"))
}
