package dstream_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func postTo(handler http.Handler, url, body string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, url, strings.NewReader(body)))
	return answer
}

func TestHTTPTextHandlerOutlastsItsJobAndLosesNothingAcknowledged(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	lines, handler := dstream.HTTPTextHandler(p.Context(), dstream.WithMaxBody(10))
	got := streamtest.Record(lines)
	expect := func(status int, retryAfter, body string) {
		t.Helper()
		answer := postTo(handler, "http://any.example/any/path", body)
		require.Equal(t, status, answer.Code)
		require.Equal(t, retryAfter, answer.Header().Get("Retry-After"))
	}
	expect(http.StatusServiceUnavailable, "1", "early")
	require.NoError(t, p.Start())
	expect(http.StatusOK, "", "a\r\nb")
	expect(http.StatusRequestEntityTooLarge, "", "over ten bytes")
	require.NoError(t, p.Crash())
	expect(http.StatusServiceUnavailable, "1", "crashed")
	require.NoError(t, p.Start())
	expect(http.StatusOK, "", "c")
	require.NoError(t, p.Close())
	expect(http.StatusServiceUnavailable, "1", "late")
	require.Equal(t, []string{"a", "b", "c"}, got.Records())
}

func TestHTTPTextHandlerTakesOverTheCheckpointOfAListener(t *testing.T) {
	j := newHTTPJob(t, dstream.WithCheckpoint(t.TempDir()))
	j.expect(http.StatusOK, "logged")
	require.NoError(t, j.Crash())

	p := j.Redeploy()
	lines, _ := dstream.HTTPTextHandler(p.Context())
	got := streamtest.Record(lines)
	require.NoError(t, p.Advance(1))
	require.NoError(t, p.Close())
	require.Equal(t, []string{"logged"}, got.Records())
}

func TestWithHostsLetsAProxysNameThroughAndNoOther(t *testing.T) {
	p, allow := streamtest.New(time.Second), dstream.WithHosts("Logs.Example")
	var address string
	listened := dstream.HTTPText(p.Context(), ":0", allow, dstream.WithOnListen(func(a net.Addr) { address = a.String() }))
	handled, handler := dstream.HTTPTextHandler(p.Context(), allow)
	byListener, byHandler := streamtest.Record(listened), streamtest.Record(handled)
	require.NoError(t, p.Start())
	for host, want := range map[string]int{"logs.example:443": http.StatusOK, "rebound.example": http.StatusForbidden} {
		request, err := http.NewRequest(http.MethodPost, "http://"+address, strings.NewReader(host))
		require.NoError(t, err)
		request.Host, request.Close = host, true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, want, response.StatusCode, host)
		require.Equal(t, want, postTo(handler, "http://"+host, host).Code, host)
	}
	require.NoError(t, p.Close())
	require.Equal(t, []string{"logs.example:443"}, byListener.Records())
	require.Equal(t, []string{"logs.example:443"}, byHandler.Records())
}

func TestHTTPTextHandlerRefusesToStartWithABadSetting(t *testing.T) {
	for cause, option := range map[string]dstream.HTTPOption{
		"a handler has no listener":         dstream.WithOnListen(func(net.Addr) {}),
		`WithHosts("https://logs.example")`: dstream.WithHosts("https://logs.example"),
		`WithHosts("*.example")`:            dstream.WithHosts("*.example"),
	} {
		p := streamtest.New(time.Second)
		lines, _ := dstream.HTTPTextHandler(p.Context(), option)
		streamtest.Record(lines)
		require.ErrorContains(t, p.Start(), cause)
	}
}
