//go:build integration

package kafka_test

import (
	"testing"

	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestIntegrationSource(t *testing.T) { sourceScenarios.run(t, kafkatest.Real) }
func TestIntegrationLoss(t *testing.T)   { lossScenarios.run(t, kafkatest.Real) }
func TestIntegrationSink(t *testing.T)   { sinkScenarios.run(t, kafkatest.Real) }
