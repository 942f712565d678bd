//go:build integration

package mqtt_test

import (
	"context"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/mqtt"
	"github.com/millrace/millrace/rdd"
)

const benchMessages = 50_000

// BenchmarkSource empties a session of 100-byte messages, in turns with a bare client that acknowledges at
// once and stores nothing, and with a job that has a checkpoint. "of-bare" is the job's share of the bare rate.
func BenchmarkSource(b *testing.B) {
	var bare, job time.Duration
	for b.Loop() {
		bare += timeBacklog(b, readBare)
		job += timeBacklog(b, readInJob)
	}
	messages := float64(b.N) * benchMessages
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(messages/bare.Seconds(), "bare-messages/s")
	b.ReportMetric(messages/job.Seconds(), "messages/s")
	b.ReportMetric(bare.Seconds()/job.Seconds(), "of-bare")
}

func (b *broker) resume(cfg paho.ClientConfig) *paho.Client {
	return b.client(&paho.Connect{ClientID: b.cfg.ClientID, Properties: &paho.ConnectProperties{
		SessionExpiryInterval: new(uint32(math.MaxUint32)), ReceiveMaximum: new(uint16(1024)),
	}}, cfg)
}

func timeBacklog(b *testing.B, read func(*broker)) time.Duration {
	server := newBroker(b)
	defer server.forget()
	subscriber := server.resume(paho.ClientConfig{})
	_, err := subscriber.Subscribe(b.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: server.cfg.Topics[0], QoS: 1}}})
	require.NoError(b, err)
	require.NoError(b, subscriber.Disconnect(&paho.Disconnect{}))
	for range benchMessages {
		server.send("a", strings.Repeat("x", 100))
	}
	began := time.Now()
	read(server)
	return time.Since(began)
}

func readBare(b *broker) {
	seen, all := 0, make(chan struct{})
	count := func(paho.PublishReceived) (bool, error) {
		seen++
		if seen == benchMessages {
			close(all)
		}
		return true, nil
	}
	client := b.resume(paho.ClientConfig{OnPublishReceived: []func(paho.PublishReceived) (bool, error){count}})
	<-all
	require.NoError(b.t, client.Disconnect(&paho.Disconnect{}))
}

func readInJob(b *broker) {
	job := dstream.NewContext(50*time.Millisecond, dstream.WithCheckpoint(b.t.TempDir()), dstream.WithLogger(slog.New(slog.DiscardHandler)))
	seen := 0
	mqtt.Source(job, b.cfg).ForeachRDD(func(ctx context.Context, r *rdd.RDD[mqtt.Message], _ time.Time) error {
		count, err := r.Count(ctx)
		seen += count
		if seen >= benchMessages {
			job.Stop()
		}
		return err
	})
	require.NoError(b.t, job.Run(b.t.Context()))
	require.Equal(b.t, benchMessages, seen)
}
