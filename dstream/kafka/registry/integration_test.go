//go:build integration

package registry_test

import (
	"testing"

	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestIntegrationSink(t *testing.T) { testSink(t, kafkatest.Real(t)) }
