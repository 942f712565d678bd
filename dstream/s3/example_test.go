package s3_test

import (
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/s3"
	"github.com/millrace/millrace/dstream/streamtest"
)

// A job crashes, and its window comes back from the store.
func Example() {
	server := httptest.NewServer(new(mock)) // stands in for the store
	defer server.Close()
	endpoint, key, secret := server.URL, "key", "secret"

	client := awss3.New(awss3.Options{
		Region:       "us-east-1",
		BaseEndpoint: &endpoint,
		UsePathStyle: true,
		Credentials:  credentials.NewStaticCredentialsProvider(key, secret, ""),
	})
	checkpoint := dstream.WithStorage(s3.New(s3.Config{Client: client, Bucket: "jobs", Prefix: "wordcount"}))

	p := streamtest.New(time.Second, checkpoint)
	words := streamtest.Batches(p, []string{"a"}, []string{"b"})
	streamtest.Print(dstream.Window(words, time.Minute, time.Second))
	check(p.Advance(1))
	check(p.Crash())
	fmt.Println("crashed")
	check(p.Advance(1))
	check(p.Crash())
	// Output:
	// 1s: [a]
	// crashed
	// 2s: [a b]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
