package httpsource

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/millrace/millrace/internal/hostcheck"
)

const (
	headerTimeout  = 10 * time.Second
	readTimeout    = time.Minute
	writeTimeout   = 2 * time.Minute // it runs from the headers on, so it covers the body and the log
	idleTimeout    = 2 * time.Minute
	stopTimeout    = 5 * time.Second
	maxHeaderBytes = 32 << 10
	maxConnections = 4096 // further ones wait in the kernel's queue
)

const hostRemedy = "allow the name with dstream.WithHosts"

// Server is a receiver that has its port.
type Server struct {
	listener net.Listener
	server   *http.Server

	mu sync.Mutex
	// unused are the connections that have sent nothing yet, which http.Server.Shutdown would wait for.
	unused   map[net.Conn]struct{}
	stopping bool
}

// Listen binds address, as "host:port". Without a host it binds loopback. hosts are names that the server
// answers to, besides those that [hostcheck] always allows.
func Listen(ctx context.Context, address string, hosts []string, cfg Config) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "" {
		host = "127.0.0.1"
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; free that address, or use another", err)
	}
	s := &Server{listener: netutil.LimitListener(listener, maxConnections), unused: map[net.Conn]struct{}{}}
	guard := hostcheck.New(host, listener.Addr(), hostRemedy)
	guard.Allow(hosts...)
	s.server = &http.Server{
		Handler: guard.Handler(atRoot(newHandler(cfg))), ConnState: s.track,
		ErrorLog:          slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
	}
	return s, nil
}

// atRoot answers 404 for any path but "/".
func atRoot(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.Error(w, "POST lines to /", http.StatusNotFound)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Addr returns the address that was bound.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve takes requests until ctx ends, and then answers those in flight, for a few seconds at most.
// It is called once.
func (s *Server) Serve(ctx context.Context) error {
	defer s.Close()
	served := make(chan error, 1)
	go func() { served <- s.server.Serve(s.listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	s.dropUnused()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	_ = s.server.Shutdown(grace) // Close cuts off whoever is left
	<-served
	return nil
}

// Close frees the port and cuts every connection.
func (s *Server) Close() {
	_ = s.server.Close()
	_ = s.listener.Close() // for a server that never served
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case state != http.StateNew:
		delete(s.unused, conn)
	case s.stopping:
		_ = conn.Close()
	default:
		s.unused[conn] = struct{}{}
	}
}

func (s *Server) dropUnused() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	for conn := range s.unused {
		_ = conn.Close()
	}
}
