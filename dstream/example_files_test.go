package dstream_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

// printUntil prints each record of a stream, and stops the job after the given one.
func printUntil(job *dstream.Context, lines *dstream.DStream[string], last string) {
	lines.ForeachRDD(func(ctx context.Context, batch *rdd.RDD[string], _ time.Time) error {
		records, err := batch.Collect(ctx)
		for _, record := range records {
			if fmt.Println(record); record == last {
				job.Stop()
			}
		}
		return err
	})
}

func ExampleTextFiles() {
	job := dstream.NewContext(10 * time.Millisecond)
	lines := dstream.TextFiles(job, "testdata/inbox") // has monday.txt, tuesday.txt.gz and _draft.txt
	printUntil(job, lines, "ship order 2")
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// take order 1
	// take order 2
	// ship order 1
	// ship order 2
}

func ExampleTailFile() {
	job := dstream.NewContext(10 * time.Millisecond)
	lines := dstream.TailFile(job, "testdata/inbox/monday.txt") // follows the file until the job stops
	printUntil(job, lines, "take order 2")
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// take order 1
	// take order 2
}

func ExampleReadFile() {
	job := dstream.NewContext(time.Second)
	lines := dstream.ReadFile(job, "testdata/inbox/tuesday.txt.gz")
	got := streamtest.Record(lines)
	if err := job.Run(context.Background()); err != nil { // returns at the end of the file
		log.Fatal(err)
	}
	fmt.Printf("%q\n", got.Records())
	// Output: ["ship order 1" "ship order 2"]
}

func ExampleHTTPText() {
	p := streamtest.New(time.Second)
	var url string
	lines := dstream.HTTPText(p.Context(), "localhost:0",
		dstream.WithMaxBody(1<<20),
		dstream.WithOnListen(func(address net.Addr) { url = "http://" + address.String() }))
	streamtest.Print(lines)
	if err := p.Start(); err != nil {
		log.Fatal(err)
	}
	response, err := http.Post(url, "text/plain", strings.NewReader("one\ntwo\n"))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status)
	if err := p.Close(); err != nil { // runs a last batch
		log.Fatal(err)
	}
	// Output:
	// 200 OK
	// 1s: [one two]
}

// printFiles has write fill a new directory, and prints the files that it leaves there.
func printFiles(write func(dir string) error) {
	dir, err := os.MkdirTemp("", "example")
	if err == nil {
		err = write(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	paths, _ := filepath.Glob(filepath.Join(dir, "[^.]*"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		fmt.Printf("%s:\n%s", filepath.Base(path), text)
	}
}

func ExampleTextSink() {
	printFiles(func(dir string) error {
		p := streamtest.New(time.Second)
		defer p.Close()
		readings := streamtest.Batches(p, []int{1, 2}, nil, []int{3})
		readings.WriteTo(dstream.TextSink[int](dir)).Named("readings")
		return p.Advance(3)
	})
	// Output:
	// 19700101T000001.000Z-00000001-readings.txt:
	// 1
	// 2
	// 19700101T000003.000Z-00000002-readings.txt:
	// 3
}

func ExampleJSONSink() {
	type order struct {
		ID   int    `json:"id"`
		Note string `json:"note"`
	}
	printFiles(func(dir string) error {
		p := streamtest.New(time.Second)
		defer p.Close()
		orders := streamtest.Batches(p, []order{{1, "ring\ntwice"}, {2, ""}})
		orders.WriteTo(dstream.JSONSink[order](dir)).Named("orders")
		return p.Advance(1)
	})
	// Output:
	// 19700101T000001.000Z-00000001-orders.jsonl:
	// {"id":1,"note":"ring\ntwice"}
	// {"id":2,"note":""}
}
