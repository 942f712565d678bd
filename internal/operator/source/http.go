package source

import (
	"cmp"
	"context"
	"net"

	"github.com/millrace/millrace/internal/connector/httpsource"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/retry"
)

// HTTP is the settings of a source that takes lines by POST.
type HTTP struct {
	Settings
	Address  string
	MaxBody  int64
	OnListen func(net.Addr) // may be nil
}

// Add adds the source's stream.
func (h HTTP) Add(b *graph.Builder) *graph.Vertex {
	spec := graph.Spec{Kind: "HTTPText", Source: &graph.Source{Everywhere: true}}
	if _, _, err := net.SplitHostPort(h.Address); err != nil {
		spec.Faultf("%w; use host:port or :port", err)
	}
	if h.MaxBody <= 0 {
		spec.Faultf("WithMaxBody(%d): use a positive number of bytes", h.MaxBody)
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
	server, err := httpsource.Listen(lifetime, h.Address, httpsource.Config{
		MaxBody: h.MaxBody, MaxLine: h.MaxLine, RetryAfter: in.Terms().Interval, Logger: in.logger(), Sync: in.buffer.Sync,
		Refused: in.Counters.Counter("refused_pushes"), Bad: in.Counters.Counter("bad_requests"),
		Add: func(ctx context.Context, runs []string) error {
			return in.buffer.Add(ctx, in.format.Load(raw.Erase(runs)), intake.Refuse)
		},
	})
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
