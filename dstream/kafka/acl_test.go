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
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

// These are the ACLs that docs/connectors.md lists.
func TestTheDocumentedACLsSuffice(t *testing.T) {
	t.Parallel()
	allow := func(resource kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
	}
	const topic = kmsg.ACLResourceTypeTopic
	secured, err := kfake.NewCluster(kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.User("PLAIN", "source", kafkatest.Password,
			allow(topic, "t", kmsg.ACLOperationRead), allow(kmsg.ACLResourceTypeGroup, "g", kmsg.ACLOperationRead)),
		kfake.User("PLAIN", "sink", kafkatest.Password,
			allow(topic, "t", kmsg.ACLOperationWrite), allow(kmsg.ACLResourceTypeTransactionalId, "millrace/t/out", kmsg.ACLOperationWrite),
			allow(topic, ledgerOf("t"), kmsg.ACLOperationRead), allow(topic, ledgerOf("t"), kmsg.ACLOperationWrite),
			allow(topic, ledgerOf("t"), kmsg.ACLOperationCreate)))
	require.NoError(t, err)
	defer secured.Close()
	writeAndReadAsTwoUsers(t, secured.ListenAddrs())
}

// writeAndReadAsTwoUsers has the user "sink" write to the topic "t", and the user "source" read it in the group "g".
func writeAndReadAsTwoUsers(t *testing.T, brokers []string, options ...kgo.Opt) {
	as := func(user string) []kgo.Opt {
		return append([]kgo.Opt{kgo.SASL(plain.Auth{User: user, Pass: kafkatest.Password}.AsMechanism())}, options...)
	}

	w := newJob(t).write(kafka.SinkConfig{Brokers: brokers, Topic: "t", Options: as("sink")})
	require.NoError(t, w.batch("a"))
	require.NoError(t, w.Close())
	r := newJob(t).read(kafka.SourceConfig{Brokers: brokers, Pattern: ".*", Group: "g", Options: as("source")})
	assert.Equal(t, []string{"a"}, r.await(1))
	require.NoError(t, r.Close())
	assert.NotContains(t, r.log.String(), "WARN")
}
