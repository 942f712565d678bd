package nats_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/nats"
)

// A job copies the stream IN to the stream OUT, in capitals.
func Example() {
	url, js, stop := demoServer()
	defer stop()
	ctx := context.Background()
	must(js.Publish(ctx, "in.greeting", []byte("hello")))

	job := dstream.NewContext(100 * time.Millisecond)
	messages := nats.Source(job, nats.SourceConfig{URL: url, Stream: "IN"})
	messages.WriteTo(nats.Sink(nats.SinkConfig{URL: url, Stream: "OUT"},
		func(m nats.Message, _ time.Time) (string, nats.Message) {
			id := fmt.Sprint("IN-", m.Sequence)
			return id, nats.Message{Subject: "out.loud", Data: bytes.ToUpper(m.Data)}
		}))
	check(job.Start())

	copied := must(must(js.CreateConsumer(ctx, "OUT", jetstream.ConsumerConfig{})).Next())
	fmt.Println(copied.Subject(), string(copied.Data()), copied.Headers().Get(jetstream.MsgIDHeader))
	job.Stop()
	check(job.Wait(ctx))
	// Output: out.loud HELLO IN-1
}

// demoServer starts a server with the streams IN and OUT.
func demoServer() (url string, js jetstream.JetStream, stop func()) {
	dir := must(os.MkdirTemp("", "nats"))
	s := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true}))
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		log.Fatal("the server did not start")
	}
	js = must(jetstream.New(must(natsgo.Connect(s.ClientURL())), jetstream.WithDefaultTimeout(time.Minute)))
	must(js.CreateStream(context.Background(), jetstream.StreamConfig{Name: "IN", Subjects: []string{"in.>"}}))
	must(js.CreateStream(context.Background(), jetstream.StreamConfig{Name: "OUT", Subjects: []string{"out.>"}}))
	return s.ClientURL(), js, func() {
		js.Conn().Close()
		s.Shutdown()
		check(os.RemoveAll(dir))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
