package main

import (
	"bytes"
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestEachAlertIsTakenOnceThroughFailuresAndACrash(t *testing.T) {
	var out bytes.Buffer
	server := httptest.NewServer(outside(&out))
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	build(p.Context(), server.URL)
	err := errors.Join(p.CrashInBatch(), p.Run(1))
	server.Close()
	require.NoError(t, err)
	assert.Equal(t, "alert: card 4009 paid 900 in DK, risk 90\nalert: card 4008 paid 200 in DK, risk 80\n", out.String())
}
