package dstream

import (
	"context"
	"net"

	"github.com/millrace/millrace/internal/connector/httpsource"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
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
	h := &httpInput{address: address, settings: newSourceSettings(nil), maxBody: httpsource.DefaultMaxBody}
	for _, option := range options {
		option.applyHTTP(h)
	}
	out := newInput(c, graph.InputSpec[string]{
		Kind: "HTTPText", Format: graph.Text(), Everywhere: true, Opened: h.listen,
		Read: func(ctx context.Context, _ *graph.Run, _ *intake.Buffer[string]) error {
			if err := h.server.Serve(ctx); ctx.Err() == nil {
				return Permanent(err)
			}
			return ctx.Err()
		},
	}, h.settings)
	h.node = out.node()
	if _, _, err := net.SplitHostPort(address); err != nil {
		h.node.Faultf("%w; use host:port or :port", err)
	}
	if h.maxBody <= 0 {
		h.node.Faultf("WithMaxBody(%d): use a positive number of bytes", h.maxBody)
	}
	return out
}

type httpInput struct {
	address  string
	settings sourceSettings
	maxBody  int64
	onListen func(net.Addr)

	node   *graph.Node
	server *httpsource.Server // of the current run
}

func (h *httpInput) listen(r *graph.Run, buffer *intake.Buffer[string]) error {
	load, logger := graph.Text().Load, r.Graph.Logger.With("stream", h.node.Op.Name)
	server, err := httpsource.Listen(r.Lifetime, h.address, httpsource.Config{
		MaxBody: h.maxBody, MaxLine: h.settings.maxLine, RetryAfter: r.Graph.Interval, Logger: logger,
		Add:  func(ctx context.Context, runs []string) error { return buffer.Add(ctx, load(runs), intake.Refuse) },
		Sync: buffer.Sync,
	})
	if err != nil {
		return err
	}
	r.Go(func() {
		<-r.Lifetime.Done()
		server.Close()
	})
	// A cluster listens anew after each change, and senders must find the same port.
	h.server, h.address = server, server.Addr().String()
	logger.Info("listening", "address", h.address)
	if h.onListen == nil {
		return nil
	}
	return h.node.Guard(func() error {
		h.onListen(server.Addr())
		return nil
	})
}
