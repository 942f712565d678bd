package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/internal/retry"
)

// Socket adds the stream of the lines that a TCP server sends.
func Socket(b *graph.Builder, address string, s Settings) *graph.Vertex {
	spec := graph.Spec{Kind: "SocketText", Source: &graph.Source{}}
	if _, port, err := net.SplitHostPort(address); err != nil {
		spec.Faultf("%w; use host:port", err)
	} else if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		spec.Faultf("%q is not a port; use a number from 1 to 65535", port)
	}
	return add(b, spec, intake.Text(), s, func(in *input) graph.Operator {
		in.read = func(ctx context.Context) error { return readSocket(ctx, in, address) }
		return in
	})
}

const dialTimeout = 10 * time.Second

func readSocket(ctx context.Context, in *input, address string) error {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	draining := newDrainingReader(ctx, conn)
	defer draining.release()
	reader := lines.NewReader(draining, lines.Options{MaxLine: in.MaxLine, Skipped: in.skipped})
	for runs := make([]string, 1); ; {
		room, _ := in.buffer.Room(ctx) // a stop gives 0, which reads all that is there
		runs[0], err = reader.Next(room)
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("%s closed the connection", address)
		case errors.Is(err, lines.ErrUTF16):
			return retry.Permanent(fmt.Errorf("%s: %w", address, err))
		case err != nil:
			return err
		}
		if err := in.buffer.Add(ctx, in.format.Load(raw.Erase(runs)), intake.Force); err != nil {
			return err
		}
	}
}

// After a stop, a connection is read until it has been quiet for drainQuiet, and for no more than
// drainBytes or drainTime: enough for what the kernel holds, but no sender can keep the job alive.
const (
	drainQuiet = 20 * time.Millisecond
	drainTime  = 500 * time.Millisecond
	drainBytes = 16 << 20
)

// drainingReader reads a connection until ctx ends, and then what had already arrived.
type drainingReader struct {
	conn    net.Conn
	ctx     context.Context
	release func() bool
	woken   chan struct{} // closed once the stop has interrupted the read that was waiting
	until   time.Time     // zero until the draining begins
	left    int
}

func newDrainingReader(ctx context.Context, conn net.Conn) *drainingReader {
	r := &drainingReader{conn: conn, ctx: ctx, woken: make(chan struct{}), left: drainBytes}
	r.release = context.AfterFunc(ctx, func() {
		_ = conn.SetReadDeadline(time.Now()) // it fails only on a closed connection
		close(r.woken)
	})
	return r
}

func (r *drainingReader) Read(p []byte) (int, error) {
	if r.ctx.Err() == nil {
		if n, err := r.conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	<-r.woken
	if r.until.IsZero() {
		r.until = time.Now().Add(drainTime)
	}
	if r.left <= 0 || time.Now().After(r.until) {
		return 0, r.ctx.Err()
	}
	if err := r.conn.SetReadDeadline(time.Now().Add(drainQuiet)); err != nil {
		return 0, err
	}
	n, err := r.conn.Read(p)
	r.left -= n
	return n, err
}
