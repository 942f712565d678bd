// Command rules checks payments against limits that change, asks a service about those over their limit, and posts
// the risky ones to a webhook. It needs no set-up, as it runs the service and the webhook itself. Both fail now and
// then, and each alert is printed once all the same.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/table"
)

type (
	limit struct {
		Country string
		Most    int
	}
	limits  map[string]int
	payment struct {
		Card, Country string
		Amount        int
	}
	checked = dstream.Joined[payment, limits]
	alert   struct {
		Payment payment
		Risk    int
	}
)

func (all limits) with(l limit) limits {
	if all == nil {
		all = limits{}
	}
	all[l.Country] = l.Most
	return all
}

func overLimit(c checked) bool {
	most, limited := c.Right[c.Left.Country]
	return limited && c.Left.Amount > most
}

// build adds the job, which talks to the server at a base URL.
func build(job *dstream.Context, base string) {
	rules := dstream.Queue(job, []limit{{"DK", 500}, {"SE", 800}}, []limit{{"DK", 100}}).Named("rules")
	payments := dstream.Queue(job,
		[]payment{{"4001", "DK", 200}, {"4009", "DK", 900}, {"4002", "SE", 950}},
		[]payment{{"4008", "DK", 200}, {"4007", "NO", 5000}},
	).Named("payments")

	suspects := table.Attach(payments, table.Broadcast(rules, limits.with)).Filter(overLimit)
	scored, _ := dstream.Call(suspects, func(ctx context.Context, c checked) (a alert, err error) {
		a.Payment = c.Left
		err = post(ctx, base+"/risk", "", c.Left, &a.Risk)
		return a, err
	}, dstream.Fail, dstream.WithConcurrency(8), dstream.WithCallTimeout(2*time.Second))
	scored.Filter(func(a alert) bool { return a.Risk >= 50 }).Deliver(func(ctx context.Context, key string, a alert) error {
		return post(ctx, base+"/alerts", key, a, new(bool))
	})
}

// post sends question as JSON, and decodes the reply into answer.
func post(ctx context.Context, url, key string, question, answer any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return dstream.Permanent(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return dstream.Permanent(err)
	}
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= 500 || status == http.StatusTooManyRequests:
		return errors.New(response.Status)
	case status != http.StatusOK:
		return dstream.Permanent(errors.New(response.Status))
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

// outside stands in for the service and the webhook. It fails the first time that it gets each request, and the
// webhook does so after it has acted.
func outside(out io.Writer) http.Handler {
	var seen sync.Map
	first := func(request any) bool {
		_, again := seen.LoadOrStore(request, true)
		return !again
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /risk", func(w http.ResponseWriter, r *http.Request) {
		var p payment
		switch err := json.NewDecoder(r.Body).Decode(&p); {
		case err != nil || p.Card == "":
			w.WriteHeader(http.StatusBadRequest)
		case first(p):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, 10*int(p.Card[len(p.Card)-1]-'0'))
		}
	})
	mux.HandleFunc("POST /alerts", func(w http.ResponseWriter, r *http.Request) {
		var a alert
		switch err := json.NewDecoder(r.Body).Decode(&a); {
		case err != nil:
			w.WriteHeader(http.StatusBadRequest)
		case first(r.Header.Get("Idempotency-Key")):
			fmt.Fprintf(out, "alert: card %s paid %d in %s, risk %d\n", a.Payment.Card, a.Payment.Amount, a.Payment.Country, a.Risk)
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, true)
		}
	})
	return mux
}

func main() {
	server := httptest.NewServer(outside(os.Stdout))
	defer server.Close()
	job := dstream.NewContext(500*time.Millisecond, dstream.WithBatchLimit(2))
	build(job, server.URL)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
