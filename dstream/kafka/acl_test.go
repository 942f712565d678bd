package kafka_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/millrace/millrace/dstream/kafka"
)

// These are the ACLs that docs/connectors.md lists.
func TestTheDocumentedACLsSuffice(t *testing.T) {
	t.Parallel()
	allow := func(resource kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
	}
	const topic = kmsg.ACLResourceTypeTopic
	secured, err := kfake.NewCluster(kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.User("PLAIN", "source", "secret",
			allow(topic, "t", kmsg.ACLOperationRead), allow(kmsg.ACLResourceTypeGroup, "g", kmsg.ACLOperationRead)),
		kfake.User("PLAIN", "sink", "secret",
			allow(topic, "t", kmsg.ACLOperationWrite), allow(kmsg.ACLResourceTypeTransactionalId, "millrace/t/out", kmsg.ACLOperationWrite),
			allow(topic, ledgerOf("t"), kmsg.ACLOperationRead), allow(topic, ledgerOf("t"), kmsg.ACLOperationWrite),
			allow(topic, ledgerOf("t"), kmsg.ACLOperationCreate)))
	require.NoError(t, err)
	defer secured.Close()
	as := func(user string) []kgo.Opt {
		return []kgo.Opt{kgo.SASL(plain.Auth{User: user, Pass: "secret"}.AsMechanism())}
	}

	w := newJob(t).write(kafka.SinkConfig{Brokers: secured.ListenAddrs(), Topic: "t", Options: as("sink")})
	require.NoError(t, w.batch("a"))
	require.NoError(t, w.Close())
	r := newJob(t).read(kafka.SourceConfig{Brokers: secured.ListenAddrs(), Pattern: ".*", Group: "g", Options: as("source")})
	assert.Equal(t, []string{"a"}, r.await(1))
	require.NoError(t, r.Close())
	assert.NotContains(t, r.log.String(), "WARN")
}
