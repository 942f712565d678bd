package hostcheck

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func passes(g *Guard, host string) bool {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Host = host
	g.Handler(http.NotFoundHandler()).ServeHTTP(w, r)
	return w.Code == http.StatusNotFound
}

func TestLoopbackPassesOnlyNamesThatCannotBeRebound(t *testing.T) {
	g := New("box", &net.TCPAddr{IP: net.IPv6loopback}, "")
	g.Allow("Jobs.Example:443")
	for _, host := range []string{"", "localhost", "LOCALHOST.:80", "app.localhost", "127.0.0.1:80", "[::1]:80", "[::1]", "192.0.2.1", "box:80", "jobs.example"} {
		assert.True(t, passes(g, host), host)
	}
	for _, host := range []string{"other.example", "localhost.example", "notlocalhost", "127.0.0.1.example:80", "a.jobs.example"} {
		assert.False(t, passes(g, host), host)
	}
}

func TestOtherListenersPassAnyNameUntilSomeAreAllowed(t *testing.T) {
	g := New("0.0.0.0", &net.TCPAddr{IP: net.IPv4zero}, "")
	g.Allow()
	assert.True(t, passes(g, "other.example"))
	g.Allow("jobs.example")
	assert.False(t, passes(g, "other.example"))
	assert.True(t, passes(g, "jobs.example"))
}
