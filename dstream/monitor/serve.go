package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/hostcheck"
)

const (
	maxConnections = 128
	clientTimeout  = 30 * time.Second // for a request, an answer, and the quiet between requests
)

// Server is a [Monitor] on a port of its own.
type Server struct {
	server  http.Server
	address net.Addr
	guard   *hostcheck.Guard
	done    chan struct{}
	err     error // set before done is closed
}

// Serve serves a new [Monitor] of a job that has not started, at address, as "host:port". An empty
// host is 127.0.0.1, and port 0 is any free one. The server outlives the job, until it is closed.
// It takes 128 connections at a time, and drops a client that is silent for 30 seconds.
//
// On loopback it answers only to localhost, to IP addresses and to the host in address, so that no web
// page can reach it by DNS rebinding. Behind a reverse proxy, see [Server.AllowHosts].
func Serve(job *dstream.Context, address string) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("monitor: %w; use host:port, such as localhost:4040", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("monitor: %w; free that address, or use another", err)
	}
	guard := hostcheck.New(host, listener.Addr(), "allow the name with monitor.Server.AllowHosts")
	s := &Server{address: listener.Addr(), guard: guard, done: make(chan struct{}), server: http.Server{
		Handler: guard.Handler(New(job)), ReadTimeout: clientTimeout, WriteTimeout: clientTimeout,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}}
	go func() {
		defer close(s.done)
		err := s.server.Serve(netutil.LimitListener(listener, maxConnections))
		if !errors.Is(err, http.ErrServerClosed) {
			s.err = fmt.Errorf("monitor: %w", err)
		}
	}()
	return s, nil
}

// AllowHosts has the server answer to these names too, such as the one that a reverse proxy passes on in
// the Host header. A server beyond loopback answers to any name until this is called.
func (s *Server) AllowHosts(names ...string) { s.guard.Allow(names...) }

// URL returns the address of the page, such as "http://127.0.0.1:4040/".
func (s *Server) URL() string { return "http://" + s.address.String() + "/" }

// Close stops serving at once. It returns the error that stopped the server earlier, if one did.
func (s *Server) Close() error {
	err := s.server.Close()
	<-s.done
	return errors.Join(s.err, err)
}
