package monitor_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/monitor"
)

func ExampleServe() {
	job := dstream.NewContext(time.Second)
	dstream.SocketText(job, "localhost:9999").Print(10)

	server, err := monitor.Serve(job, "localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	response, err := http.Get(server.URL() + "readyz")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status)
	if _, err := io.Copy(os.Stdout, response.Body); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 503 Service Unavailable
	// Starting
}

func ExampleNew() {
	job := dstream.NewContext(time.Second)
	mux, registry := http.NewServeMux(), prometheus.NewRegistry()

	m := monitor.New(job)
	mux.Handle("/jobs/orders/", m)
	prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": "orders"}, registry).MustRegister(m)

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(families[0].GetName())
	// Output: millrace_batch_delay_seconds
}
