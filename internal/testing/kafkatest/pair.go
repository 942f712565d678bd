package kafkatest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/testing/certtest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

// Password is that of the users of a [Pair], who are "source" and "sink".
const Password = "secret"

// Pair is a cluster of two real brokers that belongs to one test, for what the broker of scripts/servers
// cannot show. Broker 1 is also the controller. Whoever connects to Brokers may do anything.
type Pair struct {
	*Cluster
	// Secured are listeners that want TLS with Identity on both ends, a login by SASL/PLAIN, and ACLs.
	Secured  []string
	Identity certtest.Identity

	second *proctest.Process
}

const (
	pairID       = "bWlsbHJhY2UtdGVzdGluZw"
	pairSettings = `
controller.listener.names=CONTROLLER
inter.broker.listener.name=OPEN
listener.security.protocol.map=CONTROLLER:PLAINTEXT,OPEN:PLAINTEXT,SECURED:SASL_SSL
sasl.enabled.mechanisms=PLAIN
listener.name.secured.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
	user_source="` + Password + `" user_sink="` + Password + `";
listener.name.secured.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.truststore.type=PEM
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=2
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=2
transaction.state.log.min.isr=1
log.cleaner.dedupe.buffer.size=16777216
`
)

// RealPair starts the two brokers from the jars of scripts/servers, and returns once both serve.
func RealPair(t testing.TB) *Pair {
	require.NotEmpty(t, os.Getenv("MILLRACE_KAFKA_JARS"), `run "scripts/servers install kafka" and eval "$(scripts/servers env)"`)
	addresses := freeAddresses(t, 5)
	controller, open := addresses[0], addresses[1:3]
	p := &Pair{Secured: addresses[3:], Identity: certtest.New(t)}
	shared := fmt.Sprintf("%scontroller.quorum.voters=1@%s\nssl.keystore.location=%s\nssl.truststore.location=%s\n",
		pairSettings, controller, keyStore(t, p.Identity), filepath.Join(p.Identity.Dir, "ca.pem"))
	first := startBroker(t, shared+fmt.Sprintf("node.id=1\nprocess.roles=broker,controller\nlisteners=OPEN://%s,SECURED://%s,CONTROLLER://%s\n",
		open[0], p.Secured[0], controller))
	p.second = startBroker(t, shared+fmt.Sprintf("node.id=2\nprocess.roles=broker\nlisteners=OPEN://%s,SECURED://%s\n", open[1], p.Secured[1]))
	first.AwaitLog("Kafka Server started")
	p.second.AwaitLog("Kafka Server started")
	p.Cluster = connect(t, open)
	return p
}

// AwaitChanges returns once both brokers know of the topics and ACLs that were created. Each learns of changes in
// their order, so it creates one more topic and waits for that.
func (p *Pair) AwaitChanges() {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: new(p.Topic(1))}}
	for _, id := range []int{1, 2} {
		Await(p.t, fmt.Sprint("broker ", id), func() bool {
			reply, err := request.RequestWith(p.context(), p.producer.Broker(id))
			return err == nil && reply.Topics[0].ErrorCode == 0
		})
	}
}

// StopSecond stops broker 2, and returns once it has ended.
func (p *Pair) StopSecond() {
	p.second.Signal(os.Interrupt)
	p.second.Wait()
}

func startBroker(t testing.TB, settings string) *proctest.Process {
	dir := t.TempDir()
	file := filepath.Join(dir, "server.properties")
	require.NoError(t, os.WriteFile(file, []byte(settings+"log.dirs="+filepath.Join(dir, "data")+"\n"), 0o600))
	java := func(args ...string) []string {
		jars := filepath.Join(os.Getenv("MILLRACE_KAFKA_JARS"), "*")
		return append([]string{"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true", "-cp", jars}, args...)
	}
	output, err := exec.Command("java", java("kafka.tools.StorageTool", "format", "--config", file, "--cluster-id", pairID)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return proctest.Start(t, "java", java("kafka.Kafka", file)...)
}

// keyStore returns a file with both the key and the certificate, as Kafka wants them.
func keyStore(t testing.TB, id certtest.Identity) string {
	var both []byte
	for _, name := range []string{"key.pem", "cert.pem"} {
		text, err := os.ReadFile(filepath.Join(id.Dir, name))
		require.NoError(t, err)
		both = append(both, text...)
	}
	file := filepath.Join(id.Dir, "keystore.pem")
	require.NoError(t, os.WriteFile(file, both, 0o600))
	return file
}

func freeAddresses(t testing.TB, n int) (addresses []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close() // not before all are chosen, so that they differ
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}
