//go:build integration

package kafka_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestIntegrationSource(t *testing.T)    { sourceScenarios.run(t, kafkatest.Real) }
func TestIntegrationLoss(t *testing.T)      { lossScenarios.run(t, kafkatest.Real) }
func TestIntegrationSink(t *testing.T)      { sinkScenarios.run(t, kafkatest.Real) }
func TestIntegrationSelection(t *testing.T) { selectionScenarios.run(t, kafkatest.Real) }
func TestIntegrationRanges(t *testing.T)    { rangeScenarios.run(t, kafkatest.Real) }

func TestIntegrationNeedlessTLS(t *testing.T) {
	refused(t, kafkatest.Real(t).Brokers, "does not use TLS", kgo.DialTLSConfig(new(tls.Config)), kgo.RequestRetries(0))
}

func TestIntegrationTruncation(t *testing.T) {
	c := kafkatest.Real(t)
	cut, whole := c.Topic(1), c.Topic(1)
	c.Produce(cut, 0, "a")
	c.Produce(whole, 0, "a")
	lose := c.Mark(cut)
	c.Produce(cut, 0, "b", bulky)
	replaying, stopped, unharmed := newJob(t).read(from(c, cut)), newJob(t).read(from(c, cut)), newJob(t).read(from(c, whole))
	replaying.crashAfterBulky()
	stopped.await(3)
	require.NoError(t, stopped.Close())
	unharmed.await(1)

	lose()
	fresh := kafkatest.Real(t) // the old producer would find its own records missing
	fresh.Produce(cut, 0, "x", "y", "z")
	fresh.Produce(whole, 0, "b")
	stopped.again().expectLoss("the brokers have lost offsets 1 to 2")
	stopped.skipping().expectPastGaps(1, "x", "y", "z")
	replaying.skipping().expectPastGaps(2, "a", "x", "y", "z")
	assert.Equal(t, []string{"a", "b"}, unharmed.await(2))
}
