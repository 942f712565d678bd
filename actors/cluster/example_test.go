package cluster_test

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/actors/cluster"
	"github.com/millrace/millrace/dstream"
)

// Every node runs this program with an address of its own. This one is refused: it has no TLS, and
// would listen beyond loopback.
func Example() {
	job := dstream.NewContext(time.Second,
		dstream.WithCheckpoint("/mnt/shared/checkpoint"),
		dstream.WithCluster(cluster.Config{Etcd: []string{"http://127.0.0.1:2379"}, Address: "node1.example:7000", Listen: ":7000"}))
	dstream.CountByValue(dstream.TextFiles(job, "/mnt/shared/in")).Print(10)
	fmt.Println(job.Start())
	// Output:
	// cluster: :7000 is not a loopback address; set TLS, or AllowPlaintext on a network that you trust
}
