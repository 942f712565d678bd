// Package hostcheck keeps web pages from reaching a listener by DNS rebinding.
//
// A page can have its own domain resolve to 127.0.0.1, and the browser then lets it talk to whatever listens
// there. Its requests still name that domain in Host, which no script can change.
package hostcheck

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
)

// Guard knows the names by which one listener may be called. It is safe for concurrent use.
type Guard struct {
	own    string
	remedy string

	mu     sync.RWMutex
	strict bool
	names  map[string]bool
}

// New returns the guard of a listener that was asked to bind host, and has bound the given address. Beyond
// loopback it lets every name pass until some are allowed. remedy tells the user how to allow one.
func New(host string, bound net.Addr, remedy string) *Guard {
	address, ok := bound.(*net.TCPAddr)
	return &Guard{own: nameOf(host), remedy: remedy, strict: ok && address.IP.IsLoopback(), names: map[string]bool{}}
}

// Allow adds names. Letter case and ports make no difference.
func (g *Guard) Allow(names ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range names {
		g.strict, g.names[nameOf(name)] = true, true
	}
}

// Handler answers 403 to a request for a foreign host, and gives the others to next.
func (g *Guard) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := nameOf(r.Host); !g.allows(name) {
			http.Error(w, fmt.Sprintf("this server does not answer to the name %q; use localhost or its IP address, or %s", name, g.remedy),
				http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// allows passes what no stranger's DNS can stand behind: an IP address, localhost, and no name at all.
func (g *Guard) allows(name string) bool {
	_, err := netip.ParseAddr(name)
	if err == nil || name == "" || name == g.own || name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	return !g.strict || g.names[name]
}

func nameOf(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}
