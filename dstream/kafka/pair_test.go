//go:build integration

package kafka_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/millrace/millrace/internal/testing/certtest"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

// The brokers take long to start, so the tests share them. The last one stops a broker.
func TestIntegrationTwoSecuredBrokers(t *testing.T) {
	pair := kafkatest.RealPair(t)
	t.Run("a wrong way to connect ends the job", func(t *testing.T) { testWrongWays(t, pair) })
	t.Run("the documented ACLs suffice", func(t *testing.T) { testACLs(t, pair) })
	t.Run("the sink outlasts the broker of its ledger", func(t *testing.T) { testLedgerFailover(t, pair) })
}

func testWrongWays(t *testing.T, pair *kafkatest.Pair) {
	secure := kgo.DialTLSConfig(pair.Identity.Config)
	for name, c := range map[string]struct {
		options []kgo.Opt
		message string
	}{
		"unknown authority": {[]kgo.Opt{kgo.DialTLSConfig(certtest.New(t).Config)}, "unknown authority"},
		"no certificate":    {[]kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: pair.Identity.Config.RootCAs})}, "certificate"},
		"no TLS":            {nil, "add kgo.DialTLSConfig"},
		"no login":          {[]kgo.Opt{secure}, "add kgo.SASL"},
		"wrong password":    {[]kgo.Opt{secure, kgo.SASL(plain.Auth{User: "sink", Pass: "wrong"}.AsMechanism())}, "SASL_AUTHENTICATION_FAILED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refused(t, pair.Secured, c.message, append(c.options, kgo.RequestRetries(0))...)
		})
	}
}

func testACLs(t *testing.T, pair *kafkatest.Pair) {
	pair.Create("t", 1)
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:source").Topics("t").Groups("g").Operations(kadm.OpRead),
		kadm.NewACLs().Allow("User:sink").Topics("t").TransactionalIDs("millrace/t/out").Operations(kadm.OpWrite),
		kadm.NewACLs().Allow("User:sink").Topics(ledgerOf("t")).Operations(kadm.OpRead, kadm.OpWrite, kadm.OpCreate),
	} {
		results, err := pair.Admin.CreateACLs(t.Context(), acls.AllowHosts().ResourcePatternType(kadm.ACLPatternLiteral))
		require.NoError(t, err)
		for _, result := range results {
			require.NoError(t, result.Err)
		}
	}
	pair.AwaitChanges()
	writeAndReadAsTwoUsers(t, pair.Secured, kgo.DialTLSConfig(pair.Identity.Config))
}

func testLedgerFailover(t *testing.T, pair *kafkatest.Pair) {
	const topic = "replicated"
	_, err := pair.Admin.CreateTopic(t.Context(), 1, 2, nil, topic)
	require.NoError(t, err)
	pair.AwaitChanges()
	w := newJob(t).write(to(pair.Cluster, topic))
	require.NoError(t, w.batch("a"))
	ledger := func() kadm.PartitionDetail {
		topics, _ := pair.Admin.ListTopics(t.Context(), ledgerOf(topic)) // the caller waits for the right answer
		return topics[ledgerOf(topic)].Partitions[0]
	}
	require.Len(t, ledger().Replicas, 2, "the brokers' default is 1")

	_, err = pair.Admin.AlterPartitionAssignments(t.Context(), kadm.AlterPartitionAssignmentsReq{ledgerOf(topic): {0: {2, 1}}})
	require.NoError(t, err)
	kafkatest.Await(t, "broker 2 to lead the ledger", func() bool {
		_, _ = pair.Admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{ledgerOf(topic): {0: {}}})
		return ledger().Leader == 2
	})
	require.NoError(t, w.batch("b"))
	pair.StopSecond()
	require.NoError(t, w.batch("c"))
	require.NoError(t, w.Crash())
	require.NoError(t, w.batch("d"), "a restart reads the ledger")
	assert.Equal(t, []string{"a", "b", "c", "d"}, written(pair.Cluster, topic))
}
