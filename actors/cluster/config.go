// Package cluster runs one job on several machines.
//
// Give a [Config] to dstream.WithCluster, and start more copies of the same program. They find each
// other through etcd, where the oldest member leads. Proto.Actor remote carries the actors' messages,
// and gRPC streams on the same port carry shuffled records. All nodes must build the same graph and
// reach the same checkpoint.
//
// Proto.Actor remote turns off gRPC's global logger when it starts, which races with any other use of
// gRPC in the process at that moment. Start the job before that, and run one node per process.
package cluster

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/millrace/millrace/internal/mesh"
)

// Config describes one node. A bad value is reported by the job's Start.
type Config struct {
	// Etcd has the URLs of etcd's members. EtcdTLS, if set, secures the connections to them, and then no
	// URL may begin with http://.
	Etcd    []string
	EtcdTLS *tls.Config
	// EtcdUser and EtcdPassword, if set, log in to etcd. The user must be allowed to read and write the
	// keys that begin with /millrace/NAME/, where NAME is Name, escaped as in a URL's path.
	EtcdUser, EtcdPassword string
	// Name tells this job from others that use the same etcd. The default is "default".
	Name string
	// Address is the host:port at which the other nodes reach this one. Port 0 picks a free one.
	Address string
	// Listen is the host:port to bind, by default Address.
	Listen string
	// TLS secures the connections between nodes, in both directions. It needs this node's certificate,
	// valid as a client and for the host of Address, and in RootCAs the authority that signs all nodes'.
	// Without it a node binds only to loopback.
	TLS *tls.Config
	// AllowPlaintext lets a node without TLS bind to any address. Whoever reaches it can then read
	// and change the job's data.
	AllowPlaintext bool
	// Lease is how long a silent node stays a member, and so about how long its death pauses the job.
	// It is a whole number of seconds, at least 2; the default is 10. A node that is cut off from etcd
	// for longer stops work, and joins again when it can.
	Lease time.Duration
	// Generation numbers the deploys of the job, and is by default 0. A node with a higher one than the members' first
	// makes sure that it can open the checkpoint. It then has them all stop cleanly, and goes on once they are gone, so
	// two generations never share a batch. A node with a lower one is refused. To roll back, count on.
	Generation int64
}

// Open is for dstream.WithCluster. Programs do not call it.
func (c Config) Open(host mesh.Host) (mesh.Node, error) { return open(c, host, startRemote) }

func (c Config) withDefaults() Config {
	c.Name, c.Listen, c.Lease = cmp.Or(c.Name, "default"), cmp.Or(c.Listen, c.Address), cmp.Or(c.Lease, 10*time.Second)
	return c
}

// validate returns the address to bind, or every fault.
func (c Config) validate() (*net.TCPAddr, error) {
	var faults []error
	demand := func(ok bool, format string, args ...any) {
		if !ok {
			faults = append(faults, fmt.Errorf("cluster: "+format, args...))
		}
	}
	demand(len(c.Etcd) > 0 && c.Etcd[0] != "", "Etcd is empty; give a URL such as http://127.0.0.1:2379")
	for _, member := range c.Etcd {
		demand(c.EtcdTLS == nil || !strings.HasPrefix(strings.ToLower(member), "http://"),
			"EtcdTLS is set, but the connection to %s would not be encrypted; begin that URL with https://", member)
	}
	demand((c.EtcdUser == "") == (c.EtcdPassword == ""), "set both EtcdUser and EtcdPassword, or neither")
	demand(c.Generation >= 0, "Generation is %d; use 0 or more", c.Generation)
	demand(c.Lease >= 2*time.Second && c.Lease%time.Second == 0, "Lease is %v; use a whole number of seconds, at least 2s", c.Lease)
	if t := c.TLS; t != nil {
		demand(len(t.Certificates) > 0 || t.GetCertificate != nil && t.GetClientCertificate != nil,
			"TLS has no certificate; put this node's in Certificates")
		demand(t.RootCAs != nil, "TLS has no RootCAs; give the authority that signs the nodes' certificates")
		demand(!t.InsecureSkipVerify, "TLS has InsecureSkipVerify, so any server could pass for a node; unset it")
	}
	host, _, err := net.SplitHostPort(c.Address)
	if err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
		demand(false, "Address is %q; give the host:port at which other nodes reach this one", c.Address)
		return nil, errors.Join(faults...)
	}
	bind, err := net.ResolveTCPAddr("tcp", c.Listen)
	demand(err == nil, "cannot listen on %q: %w", c.Listen, err)
	demand(err != nil || bind.IP.IsLoopback() || c.TLS != nil || c.AllowPlaintext,
		"%s is not a loopback address; set TLS, or AllowPlaintext on a network that you trust", c.Listen)
	return bind, errors.Join(faults...)
}

// credentials returns those of both ends of a connection between nodes.
func (c Config) credentials() credentials.TransportCredentials {
	if c.TLS == nil {
		return insecure.NewCredentials()
	}
	mutual := c.TLS.Clone()
	mutual.ClientAuth, mutual.ClientCAs = tls.RequireAndVerifyClientCert, cmp.Or(mutual.ClientCAs, mutual.RootCAs)
	return credentials.NewTLS(mutual)
}
