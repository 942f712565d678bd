package source

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/millrace/millrace/internal/connector/httpsource"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/retry"
)

// HTTP is the settings of a source that takes lines by POST.
type HTTP struct {
	Settings
	Address  string // only for Add
	MaxBody  int64
	Hosts    []string
	OnListen func(net.Addr) // may be nil
}

// spec is the same with a listener as without, so that a job can go from the one to the other with its checkpoint.
func (h *HTTP) spec() graph.Spec {
	spec := graph.Spec{Kind: "HTTPText", Source: &graph.Source{Everywhere: true}}
	if h.MaxBody <= 0 {
		spec.Faultf("WithMaxBody(%d): use a positive number of bytes", h.MaxBody)
	}
	for _, host := range h.Hosts {
		if host == "" || strings.ContainsAny(host, "/*, ") {
			spec.Faultf("WithHosts(%q): give each name whole and by itself, such as logs.example", host)
		}
	}
	return spec
}

func (h *HTTP) config(in *input) httpsource.Config {
	return httpsource.Config{
		MaxBody: h.MaxBody, MaxLine: h.MaxLine, RetryAfter: in.Terms().Interval, Logger: in.logger(), Sync: in.buffer.Sync,
		Refused: in.Counters.Counter("refused_pushes"), Bad: in.Counters.Counter("bad_requests"),
		Add: func(ctx context.Context, runs []string) error {
			return in.buffer.Add(ctx, in.format.Load(raw.Erase(runs)), intake.Refuse)
		},
	}
}

// AddHandler adds the stream of a source that has no listener, and returns the handler that feeds it.
func (h HTTP) AddHandler(b *graph.Builder) (*graph.Vertex, http.Handler) {
	spec, mounted := h.spec(), httpsource.NewMounted(h.Hosts)
	if h.OnListen != nil {
		spec.Faultf("WithOnListen: a handler has no listener; ask your own for its address")
	}
	return add(b, spec, intake.Text(), h.Settings, func(in *input) graph.Operator {
		in.opened = func() error {
			mounted.Open(h.config(in))
			return nil
		}
		in.read = func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}
		return in
	}), mounted
}

// Add adds the stream of a source that listens at Address.
func (h HTTP) Add(b *graph.Builder) *graph.Vertex {
	spec := h.spec()
	if _, _, err := net.SplitHostPort(h.Address); err != nil {
		spec.Faultf("%w; use host:port or :port", err)
	}
	return add(b, spec, intake.Text(), h.Settings, func(in *input) graph.Operator {
		var server *httpsource.Server
		in.opened = func() (err error) {
			server, err = h.listen(in)
			return err
		}
		in.read = func(ctx context.Context) error {
			err := server.Serve(ctx)
			return cmp.Or(ctx.Err(), retry.Permanent(err))
		}
		return in
	})
}

func (h *HTTP) listen(in *input) (*httpsource.Server, error) {
	lifetime := in.outside.Lifetime
	server, err := httpsource.Listen(lifetime, h.Address, h.Hosts, h.config(in))
	if err != nil {
		return nil, err
	}
	in.outside.Go(func() {
		<-lifetime.Done()
		server.Close()
	})
	// A cluster listens anew after each change, and senders must find the same port.
	h.Address = server.Addr().String()
	in.logger().Info("listening", "address", h.Address)
	if h.OnListen != nil {
		h.OnListen(server.Addr())
	}
	return server, nil
}
