package dstream_test

import (
	"crypto/subtle"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// Lines come over TLS, and only from a sender that has the password.
func ExampleHTTPTextHandler() {
	withLogin := func(next http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			if subtle.ConstantTimeCompare([]byte(password), []byte("secret")) != 1 {
				http.Error(w, "wrong password", http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, r)
		}
	}
	p := streamtest.New(time.Second)
	job := p.Context()
	lines, ingest := dstream.HTTPTextHandler(job)
	mux := http.NewServeMux()
	mux.Handle("/logs", withLogin(ingest))
	streamtest.Print(lines)
	server := httptest.NewTLSServer(mux)
	defer server.Close()
	if err := p.Start(); err != nil {
		log.Fatal(err)
	}
	for _, password := range []string{"guess", "secret"} {
		url := "https://sender:" + password + "@" + server.Listener.Addr().String() + "/logs"
		response, err := server.Client().Post(url, "text/plain", strings.NewReader("one\ntwo\n"))
		if err != nil {
			log.Fatal(err)
		}
		response.Body.Close()
		fmt.Println(response.Status)
	}
	if err := p.Close(); err != nil { // runs a last batch
		log.Fatal(err)
	}
	// Output:
	// 401 Unauthorized
	// 200 OK
	// 1s: [one two]
}
