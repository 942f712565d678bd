package dstream

import (
	"net"

	"github.com/millrace/millrace/internal/connector/httpsource"
	"github.com/millrace/millrace/internal/operator/source"
)

// HTTPOption is a setting of [HTTPText]. Every [SourceOption] is one.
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

// HTTPText listens at address, as "host:port", and returns the lines that are POSTed to "/". Without a
// host it binds loopback. It has neither TLS nor authentication. If the address is taken, Start fails.
// On a cluster every node listens. Lines end as for [SocketText], and the last needs no ending.
//
// A request's lines go to one batch, all or none. The answer is 200 once they are in the checkpoint's
// log or, without a checkpoint, in memory. It is 429 or 503, with Retry-After, when the job is full or
// stopping, and 413 for a body over [WithMaxBody] or with a line over [WithMaxLine]. Only after a 500, or no
// answer, is it unknown whether the lines were taken, so that sending them again may double them.
func HTTPText(c *Context, address string, options ...HTTPOption) *DStream[string] {
	h := &httpInput{settings: defaultSourceSettings(), maxBody: httpsource.DefaultMaxBody}
	for _, option := range options {
		option.applyHTTP(h)
	}
	return wrap[string](source.HTTP{Settings: h.settings.with(nil), Address: address, MaxBody: h.maxBody, OnListen: h.onListen}.Add(c.builder()))
}

type httpInput struct {
	settings sourceSettings
	maxBody  int64
	onListen func(net.Addr)
}
