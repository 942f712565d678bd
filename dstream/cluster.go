package dstream

import (
	"github.com/millrace/millrace/internal/driver"
	"github.com/millrace/millrace/internal/mesh"
)

// Cluster says where a job finds its other nodes. Use a Config of package actors/cluster; the interface
// is not for other implementations.
type Cluster interface{ mesh.Cluster }

// WithCluster makes the job one node of several that run the same program. It needs a checkpoint
// that all of them reach. By default a job runs in one process.
//
// Start returns once the node has joined. Stop has it log its input and leave while the others go on;
// the last one stops as a single process does. A failure, the end of all input, or the batch limit
// ends the job on every node. The loss of a node or of etcd, or a stall of the store, only pauses it.
func WithCluster(c Cluster) Option {
	return func(cfg *driver.Config) {
		demand(cfg, c != nil, "WithCluster: the cluster is nil")
		cfg.Cluster = c
	}
}
