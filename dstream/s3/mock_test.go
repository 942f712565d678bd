package s3_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

// newClient reads no environment, file or metadata service, and leaves all retries to the storage.
func newClient(endpoint, key, secret string) *awss3.Client {
	return awss3.New(awss3.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint, UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(key, secret, ""),
		HTTPClient:  &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	})
}

// fault answers one request in the mock's place.
type fault func(w http.ResponseWriter, r *http.Request)

// mock is a store with one bucket, "jobs", that lists two keys to a page.
type mock struct {
	ignoreConditions, ignoreRanges bool

	mu       sync.Mutex
	objects  map[string][]byte
	faults   []fault
	requests int
}

func (m *mock) start(t *testing.T) *awss3.Client {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return newClient(server.URL, "key", "secret")
}

func (m *mock) inject(faults ...fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = append(m.faults, faults...)
}

func (m *mock) counts() (requests, faultsLeft int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests, len(m.faults)
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve := m.serve
	m.mu.Lock()
	m.requests++
	if len(m.faults) > 0 {
		serve, m.faults = m.faults[0], m.faults[1:]
	}
	m.mu.Unlock()
	serve(w, r)
}

func (m *mock) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	object, exists := m.objects[key]
	switch {
	case bucket != "jobs":
		refuse(http.StatusNotFound, "NoSuchBucket")(w, r)
	case key == "":
		m.list(w, r)
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
	case r.Method == http.MethodPut && exists && r.Header.Get("If-None-Match") == "*" && !m.ignoreConditions:
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")(w, r)
	case r.Method == http.MethodPut:
		if m.objects == nil {
			m.objects = map[string][]byte{}
		}
		m.objects[key] = body
	case !exists:
		refuse(http.StatusNotFound, "NoSuchKey")(w, r)
	case m.ignoreRanges:
		_, _ = w.Write(object)
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(object))
	}
}

func (m *mock) list(w http.ResponseWriter, r *http.Request) {
	type object struct{ Key string }
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		IsTruncated           bool
		NextContinuationToken string
		Contents              []object
	}
	query := r.URL.Query()
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		name, within := strings.CutPrefix(key, query.Get("prefix"))
		if !within || key <= query.Get("continuation-token") || query.Has("delimiter") && strings.Contains(name, "/") {
			continue
		}
		page.IsTruncated = len(page.Contents) == 2
		if page.IsTruncated {
			break
		}
		page.Contents, page.NextContinuationToken = append(page.Contents, object{key}), key
	}
	_ = xml.NewEncoder(w).Encode(page)
}

func refuse(status int, code string) fault {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>from the mock</Message></Error>", code)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// halfAnswer sends the start of a body, and then does what next does.
func halfAnswer(next fault) fault {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "<half")
		_ = http.NewResponseController(w).Flush()
		next(w, r)
	}
}

// loseAnswer carries out the request and hangs up.
func (m *mock) loseAnswer(w http.ResponseWriter, r *http.Request) {
	m.serve(httptest.NewRecorder(), r)
	hangUp(w, r)
}
