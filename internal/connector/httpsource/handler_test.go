package httpsource

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/internal/intake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// job stands in for the stream that takes the lines.
type job struct {
	added, synced   string
	addErr, syncErr error
	refused, bad    *atomic.Int64
}

func (j *job) config() Config {
	j.refused, j.bad = new(atomic.Int64), new(atomic.Int64)
	return Config{
		MaxBody: 100, MaxLine: 10, RetryAfter: 1500 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
		Refused: j.refused, Bad: j.bad,
		Add: func(_ context.Context, runs []string) error {
			if j.addErr == nil {
				j.added += strings.Join(runs, "")
			}
			return j.addErr
		},
		Sync: func(context.Context) error {
			j.synced = j.added
			return j.syncErr
		},
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // a buffer does not fail
	_ = w.Close()
	return out.String()
}

func post(body string, header ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	if header != nil {
		r.Header.Set(header[0], header[1])
	}
	return r
}

// stream is a POST of unknown length.
func stream(parts ...io.Reader) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/", io.MultiReader(parts...))
}

func answer(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestLinesAreStoredBeforeTheAnswer(t *testing.T) {
	largest := strings.Repeat("0123456789\n", 9) + "\n"
	for name, c := range map[string]struct {
		request *http.Request
		want    string
	}{
		"plain":          {post("a\n\nb\n"), "a\n\nb\n"},
		"from Windows":   {post("\ufeffa\r\nb"), "a\nb\n"},
		"curl's default": {post("a=b+c%20", "Content-Type", "application/x-www-form-urlencoded"), "a=b+c%20\n"},
		"gzip":           {post(gzipped("a\nb"), "Content-Encoding", "GZIP"), "a\nb\n"},
		"in pieces":      {stream(iotest.OneByteReader(strings.NewReader("ab\r\ncd"))), "ab\ncd\n"},
		"at both limits": {post(largest), largest},
		"empty":          {post(""), ""},
	} {
		var j job
		require.Equal(t, http.StatusOK, answer(newHandler(j.config()), c.request).Code, name)
		require.Equal(t, c.want, j.synced, name)
	}
}

func TestARefusalNamesItsCauseAndTakesNothing(t *testing.T) {
	tooMuch, packed := strings.Repeat("a\n", 50)+"a", gzipped("a\nb\n")
	for _, c := range []struct {
		request *http.Request
		status  int
		cause   string
	}{
		{httptest.NewRequest(http.MethodPost, "/lines", strings.NewReader("a")), 404, "POST lines to /"},
		{httptest.NewRequest(http.MethodPut, "/", strings.NewReader("a")), 405, "with POST"},
		{post(tooMuch), 413, "limit of 100 bytes"},
		{stream(strings.NewReader(tooMuch)), 413, "limit of 100 bytes"},
		{post(gzipped(tooMuch), "Content-Encoding", "gzip"), 413, "limit of 100 bytes"},
		{post("a\n01234567890\nb\n"), 413, "line of 11 bytes"},
		{post("a\n01234567890"), 413, "line of 11 bytes"},
		{post("a", "Content-Encoding", "br"), 415, "gzip"},
		{post("a", "Content-Type", "multipart/form-data; boundary=x"), 415, "not as a form"},
		{post("\xff\xfea\x00"), 415, "UTF-16"},
		{post("a", "Content-Encoding", "gzip"), 400, "damaged"},
		{post(packed[:len(packed)-1], "Content-Encoding", "gzip"), 400, "cut off"},
		{stream(strings.NewReader("a\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), 400, "cut off"},
		{stream(strings.NewReader("a\n"), iotest.ErrReader(os.ErrDeadlineExceeded)), 408, "did not arrive"},
		{post("a", "Sec-Fetch-Site", "cross-site"), 403, "cross-origin"},
	} {
		var j job
		w := answer(atRoot(newHandler(j.config())), c.request)
		require.Equal(t, c.status, w.Code, c.cause)
		require.Contains(t, w.Body.String(), c.cause)
		require.Empty(t, w.Header().Get("Retry-After"))
		require.Empty(t, j.added, c.cause)
		require.Equal(t, c.status == 400 || c.status > 405, j.bad.Load() == 1, c.cause)
		require.Zero(t, j.refused.Load(), c.cause)
	}
}

func TestOnlyLinesThatWereNotTakenAreAskedForAgain(t *testing.T) {
	for _, c := range []struct {
		job        job
		status     int
		retryAfter string
	}{
		{job{addErr: intake.ErrFull}, 429, "2"},
		{job{addErr: intake.ErrNotRunning}, 503, "2"},
		{job{syncErr: errors.New("fsync failed")}, 500, ""},
	} {
		w := answer(newHandler(c.job.config()), post("a\n"))
		require.Equal(t, c.status, w.Code)
		require.Equal(t, c.retryAfter, w.Header().Get("Retry-After"))
		require.Equal(t, c.retryAfter != "", c.job.refused.Load() == 1)
	}
}

func TestBodiesInFlightShareABoundedRoom(t *testing.T) {
	var j job
	h := &handler{j.config(), semaphore.NewWeighted(10)}
	require.True(t, h.room.TryAcquire(6))
	w := answer(h, stream(iotest.OneByteReader(strings.NewReader("abcd\n"))))
	require.Equal(t, http.StatusServiceUnavailable, w.Code)
	require.Equal(t, "2", w.Header().Get("Retry-After"))
	for range 2 {
		require.Equal(t, http.StatusOK, answer(h, post("abc\n")).Code)
	}
	require.Equal(t, "abc\nabc\n", j.added)
}
