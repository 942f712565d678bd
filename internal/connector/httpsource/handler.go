// Package httpsource takes lines of text by HTTP, and acknowledges them once they are stored.
//
// Begin with [Listen], or with [NewMounted] for a server of the user's. A request is stored whole or not at all,
// and every status but 200 and 500 says that nothing of it was.
package httpsource

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/lines"
)

// DefaultMaxBody is the largest body, in bytes, unless the user sets another.
const DefaultMaxBody = 16 << 20

// The bodies in flight share room for four of the largest, or leastRoom if that is more.
const leastRoom = 64 << 20

// Config describes a receiver.
type Config struct {
	MaxBody    int64
	MaxLine    int
	RetryAfter time.Duration
	Logger     *slog.Logger
	// Add takes in runs of lines without waiting, or returns intake.ErrFull or intake.ErrNotRunning.
	Add func(ctx context.Context, runs []string) error
	// Sync returns once what was added is durable.
	Sync func(ctx context.Context) error
	// Refused counts the requests that may be sent again later, and Bad those whose body is at fault.
	Refused, Bad *atomic.Int64
}

type handler struct {
	Config
	room *semaphore.Weighted
}

func newHandler(cfg Config) http.Handler {
	h := &handler{cfg, semaphore.NewWeighted(max(leastRoom, 4*min(cfg.MaxBody, math.MaxInt64/4)))}
	// Loopback is no barrier to a web page that is open on the same machine.
	return http.NewCrossOriginProtection().Handler(h)
}

// refusal is an error with the status that tells it.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Errorf(format, args...)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	no := h.receive(w, r)
	if no == nil {
		w.WriteHeader(http.StatusOK)
		return
	}
	switch no.status {
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusBadRequest, http.StatusRequestTimeout, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType:
		h.Bad.Add(1)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		h.Refused.Add(1)
		w.Header().Set("Retry-After", strconv.Itoa(max(int(math.Ceil(h.RetryAfter.Seconds())), 1)))
	}
	http.Error(w, no.Error(), no.status)
}

func (h *handler) receive(w http.ResponseWriter, r *http.Request) *refusal {
	if no := h.screen(r); no != nil {
		return no
	}
	metered := &meter{room: h.room}
	defer metered.release()
	body, err := h.readBody(w, r, metered)
	if err != nil {
		return h.explain(err)
	}
	runs, no := h.split(body)
	if no != nil || len(runs) == 0 {
		return no
	}
	err = h.Add(r.Context(), runs)
	if errors.Is(err, intake.ErrFull) {
		return refuse(http.StatusTooManyRequests, "the job has no room for more input; send this again later")
	} else if err != nil {
		return refuse(http.StatusServiceUnavailable, "the job is not taking input; send this again later")
	}
	if err := h.Sync(r.Context()); err != nil {
		return refuse(http.StatusInternalServerError, "the job stopped or failed while storing these lines, and may or may not have them")
	}
	return nil
}

// screen refuses what the headers alone rule out.
func (h *handler) screen(r *http.Request) *refusal {
	switch encoding := contentEncoding(r); {
	case r.Method != http.MethodPost:
		return refuse(http.StatusMethodNotAllowed, "send the lines with POST")
	case r.ContentLength > h.MaxBody:
		return h.explain(&http.MaxBytesError{})
	case encoding != "" && encoding != "identity" && encoding != "gzip":
		return refuse(http.StatusUnsupportedMediaType, "use Content-Encoding gzip, or none")
	case strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "multipart/"):
		return refuse(http.StatusUnsupportedMediaType, "send the lines as the body itself, not as a form")
	}
	return nil
}

func contentEncoding(r *http.Request) string {
	return strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ","))
}

func (h *handler) readBody(w http.ResponseWriter, r *http.Request, metered *meter) ([]byte, error) {
	metered.Reader = http.MaxBytesReader(w, r.Body, h.MaxBody)
	if contentEncoding(r) == "gzip" {
		inflated, err := gzip.NewReader(metered.Reader)
		if err != nil {
			return nil, err
		}
		metered.Reader = http.MaxBytesReader(w, inflated, h.MaxBody)
	}
	return io.ReadAll(metered)
}

// explain tells why a body could not be read.
func (h *handler) explain(err error) *refusal {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes; send fewer lines at a time", h.MaxBody)
	case errors.Is(err, errCrowded):
		return &refusal{http.StatusServiceUnavailable, err}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "the body did not arrive in time")
	}
	return refuse(http.StatusBadRequest, "the body is cut off or damaged: %w", err)
}

func (h *handler) split(body []byte) (runs []string, no *refusal) {
	reader := lines.NewReader(bytes.NewReader(body), lines.Options{MaxLine: h.MaxLine, Skipped: func(size int64) {
		no = refuse(http.StatusRequestEntityTooLarge, "a line of %d bytes is over the limit of %d; no line was taken", size, h.MaxLine)
	}})
	for no == nil {
		run, err := reader.Next(0)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, &refusal{http.StatusUnsupportedMediaType, err}
		}
		runs = append(runs, run)
	}
	return runs, no
}

var errCrowded = errors.New("too much is being sent at once; send this again later")

// meter takes room for a body as it arrives, so that a sender cannot hold room by only announcing one.
type meter struct {
	io.Reader
	room  *semaphore.Weighted
	taken int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if !m.room.TryAcquire(int64(n)) {
		return 0, errCrowded
	}
	m.taken += int64(n)
	return n, err
}

func (m *meter) release() { m.room.Release(m.taken) }
