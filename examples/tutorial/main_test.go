package main

import (
	"log"
	"time"

	"github.com/millrace/millrace/dstream/streamtest"
)

func Example() {
	pipeline := streamtest.New(10 * time.Second)
	pages := streamtest.Batches(pipeline, []string{"/home", "/home"}, []string{"/shop"})
	streamtest.Print(count(pages))
	if err := pipeline.Run(4); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 10s: [(/home,2)]
	// 20s: [(/home,2) (/shop,1)]
	// 30s: [(/home,2) (/shop,1)]
	// 40s: [(/shop,1)]
}
