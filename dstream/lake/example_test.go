package lake_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/csv"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/streamtest"
)

// Two batches go into one file for each day and shop.
func ExampleWrite() {
	type sale struct {
		Day   time.Time `json:"-"`
		Shop  string    `json:"-"`
		Cents int       `json:"cents"`
	}
	dir, err := os.MkdirTemp("", "sales")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	day := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	p := streamtest.New(time.Second, dstream.WithWorkers(1))
	sales := streamtest.Batches(p, []sale{{day, "north", 250}, {day, "a/b", 90}}, []sale{{day, "north", 120}})
	lake.Write(sales, lake.Output[sale]{
		Place:  lake.Dir(dir),
		Format: json.Format[sale](),
		Partition: []lake.Partition[sale]{
			lake.ByDay(func(s sale) time.Time { return s.Day }),
			lake.By("shop", func(s sale) string { return s.Shop }),
		},
	})
	if err := p.Advance(2); err != nil {
		log.Fatal(err)
	}
	if err := p.Close(); err != nil { // a clean stop finishes the open files
		log.Fatal(err)
	}

	names, _ := fs.Glob(os.DirFS(dir), "*/*/*.jsonl")
	for _, name := range names {
		text, _ := fs.ReadFile(os.DirFS(dir), name)
		fmt.Printf("%s\n%s", path.Dir(name), text)
	}
	// Output:
	// date=2026-01-05/shop=a%2Fb
	// {"cents":90}
	// date=2026-01-05/shop=north
	// {"cents":250}
	// {"cents":120}
}

// A file as a spreadsheet saves it is read into structs.
func ExampleRead() {
	type item struct {
		Name      string `csv:"name"`
		UnitPrice int    `csv:"unit_price"`
	}
	dir, err := os.MkdirTemp("", "items")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	text := "\ufeffPrices for January\r\n\r\nUnit Price;Name\r\n3;flour\r\n5;\"rye; dark\"\r\n"
	if err := os.WriteFile(filepath.Join(dir, "prices.csv"), []byte(text), 0o600); err != nil {
		log.Fatal(err)
	}

	job := dstream.NewContext(100 * time.Millisecond)
	items, _ := lake.Read(job, lake.Input[item]{Place: lake.Dir(dir), Format: csv.Format[item](), Pattern: "**/*.csv", Once: true})
	all := streamtest.Record(items)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(all.Records())
	// Output: [{flour 3} {rye; dark 5}]
}
