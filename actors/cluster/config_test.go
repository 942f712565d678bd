package cluster

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/certtest"
)

func TestBadConfigIsRefusedAtStart(t *testing.T) {
	for cause, change := range map[string]func(*Config){
		"Etcd is empty":                  func(c *Config) { c.Etcd = nil },
		"would not be encrypted":         func(c *Config) { c.EtcdTLS = &tls.Config{} },
		"both EtcdUser and EtcdPassword": func(c *Config) { c.EtcdUser = "job" },
		"Lease is 1s":                    func(c *Config) { c.Lease = time.Second },
		`Address is ":7000"`:             func(c *Config) { c.Address = ":7000" },
		"is not a loopback address":      func(c *Config) { c.Listen = "0.0.0.0:0" },
		"TLS has no RootCAs":             func(c *Config) { c.TLS = &tls.Config{} },
	} {
		s := newSite(t, time.Second)
		change(&s.config)
		p := s.node()
		newCounter(p)
		require.ErrorContains(t, p.Start(), cause)
	}
}

func TestTLSIsMutual(t *testing.T) {
	s, ours := newSite(t, time.Second), certtest.New(t).Config
	s.config.TLS = ours
	var listener *dstream.Listener
	leader, counts := start(s, 2, func(p *streamtest.Pipeline) *counter {
		listener = p.Context().Listen(nil)
		return newCounter(p)
	})
	require.NoError(t, leader.Advance(1))
	counts.expect(t, 1)

	// The stranger trusts our authority, so only the server's check of the client can stop it.
	stranger := certtest.New(t).Config
	stranger.RootCAs = ours.RootCAs
	probe := func(settings *tls.Config) error {
		n := &node{cfg: Config{TLS: settings, Lease: time.Minute}}
		return n.probe(t.Context(), listener.Status().Nodes[0])
	}
	require.NoError(t, probe(ours))
	require.Error(t, probe(stranger))
	require.Error(t, probe(nil))
}
