package dstream

import (
	"net"
	"net/http"

	"github.com/millrace/millrace/internal/connector/httpsource"
	"github.com/millrace/millrace/internal/operator/source"
)

// HTTPOption is a setting of [HTTPText] and [HTTPTextHandler]. Every [SourceOption] is one.
type HTTPOption interface{ applyHTTP(*httpInput) }

type httpOption func(*httpInput)

func (o httpOption) applyHTTP(h *httpInput)   { o(h) }
func (o SourceOption) applyHTTP(h *httpInput) { o(&h.settings) }

// WithMaxBody sets the largest request body, in bytes, both as sent and inflated; by default 16 MiB.
// A larger one is answered with 413.
func WithMaxBody(bytes int64) HTTPOption { return httpOption(func(h *httpInput) { h.maxBody = bytes }) }

// WithOnListen has f called with the address once it is bound, which tells the port that was chosen for
// port 0. In one process that is before Start returns. f must not block.
func WithOnListen(f func(net.Addr)) HTTPOption {
	return httpOption(func(h *httpInput) { h.onListen = f })
}

// WithHosts names hosts that a request may be for, such as the one that a reverse proxy passes on in the Host
// header. A request for localhost, an IP address or the listener's own host is always taken, and any other is
// answered with 403. Without this option, only a listener on loopback makes that check.
func WithHosts(names ...string) HTTPOption {
	return httpOption(func(h *httpInput) { h.hosts = append(h.hosts, names...) })
}

// HTTPText listens at address, as "host:port", and returns the lines that are POSTed to "/". Without a
// host it binds loopback. It has neither TLS nor authentication; for those, see [HTTPTextHandler]. If the
// address is taken, Start fails. On a cluster every node listens. Lines end as for [SocketText], and the last
// needs no ending. On loopback it refuses a request for a foreign host, so that no web page can reach it by DNS
// rebinding. Behind a reverse proxy, see [WithHosts].
//
// A request's lines go to one batch, all or none. The answer is 200 once they are in the checkpoint's
// log or, without a checkpoint, in memory. It is 429 or 503, with Retry-After, when the job is full or
// stopping, and 413 for a body over [WithMaxBody] or with a line over [WithMaxLine]. Only after a 500, or no
// answer, is it unknown whether the lines were taken, so that sending them again may double them.
func HTTPText(c *Context, address string, options ...HTTPOption) *DStream[string] {
	input := httpSource(options)
	input.Address = address
	return wrap[string](input.Add(c.builder()))
}

// HTTPTextHandler is [HTTPText] for a server of your own, with your TLS and login. It returns the stream, and the
// handler that feeds it, which takes lines at whatever path you mount it. The handler answers 503 while the job is
// not running. Time limits are your server's to set, and so is the check of the host unless you give [WithHosts].
// On a cluster every node's handler feeds the stream.
func HTTPTextHandler(c *Context, options ...HTTPOption) (*DStream[string], http.Handler) {
	out, handler := httpSource(options).AddHandler(c.builder())
	return wrap[string](out), handler
}

type httpInput struct {
	settings sourceSettings
	maxBody  int64
	hosts    []string
	onListen func(net.Addr)
}

func httpSource(options []HTTPOption) source.HTTP {
	h := &httpInput{settings: defaultSourceSettings(), maxBody: httpsource.DefaultMaxBody}
	for _, option := range options {
		option.applyHTTP(h)
	}
	return source.HTTP{Settings: h.settings.with(nil), MaxBody: h.maxBody, Hosts: h.hosts, OnListen: h.onListen}
}
