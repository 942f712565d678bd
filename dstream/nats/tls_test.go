package nats_test

import (
	"crypto/tls"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/nats"
	"github.com/millrace/millrace/internal/testing/certtest"
)

func TestARefusedCertificateEndsTheJob(t *testing.T) {
	t.Parallel()
	id := certtest.New(t).Config
	id.ClientAuth, id.ClientCAs = tls.RequireAndVerifyClientCert, id.RootCAs
	s, err := serve(server.Options{StoreDir: t.TempDir(), TLSConfig: id, TLSTimeout: patience.Seconds()})
	require.NoError(t, err)
	defer s.WaitForShutdown()
	defer s.Shutdown()
	for want, own := range map[string]*tls.Config{
		"unknown authority":    certtest.New(t).Config,
		"certificate required": {RootCAs: id.RootCAs},
	} {
		cfg := nats.SourceConfig{URL: s.ClientURL(), Stream: "IN", Options: []natsgo.Option{natsgo.Secure(own)}}
		assert.ErrorContains(t, read(t, cfg).failure(), want)
	}
}
