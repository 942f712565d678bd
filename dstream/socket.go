package dstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/lines"
)

// SocketText connects to a TCP server at address, as "host:port", and reads lines from it. LF, CRLF
// and CR all end a line, a UTF-8 byte order mark at the start of a connection is dropped, and other
// bytes stay as they came. If the server is not there or closes, the source logs that, keeps what it
// has read, and connects again with backoff.
//
// A socket cannot acknowledge, so lines that were sent and not yet logged are lost in a crash.
func SocketText(c *Context, address string, options ...SourceOption) *DStream[string] {
	s := &socket{address: address, settings: newSourceSettings(options)}
	out := newInput(c, graph.InputSpec[string]{Kind: "SocketText", Format: graph.Text(), Read: s.read}, s.settings)
	s.node = out.node()
	if _, port, err := net.SplitHostPort(address); err != nil {
		s.node.Faultf("%w; use host:port", err)
	} else if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		s.node.Faultf("%q is not a port; use a number from 1 to 65535", port)
	}
	return out
}

type socket struct {
	address  string
	settings sourceSettings
	node     *graph.Node
}

const dialTimeout = 10 * time.Second

func (s *socket) read(ctx context.Context, _ *graph.Run, out *intake.Buffer[string]) error {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	in := newDrainingReader(ctx, conn)
	defer in.release()
	reader, load := lines.NewReader(in, s.settings.lineOptions(s.node)), graph.Text().Load
	for runs := make([]string, 1); ; {
		room, _ := out.Room(ctx) // a stop gives 0, which reads all that is there
		switch runs[0], err = reader.Next(room); {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("%s closed the connection", s.address)
		case errors.Is(err, lines.ErrUTF16):
			return Permanent(fmt.Errorf("%s: %w", s.address, err))
		case err != nil:
			return err
		}
		if err := out.Add(ctx, load(runs), intake.Force); err != nil {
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
	if <-r.woken; r.until.IsZero() {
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
