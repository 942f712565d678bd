package dstream_test

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

// httpJob is a started job that records what is POSTed to it.
type httpJob struct {
	*streamtest.Pipeline
	*streamtest.Recording[string]
	t       *testing.T
	address string
}

func newHTTPJob(t *testing.T, options ...dstream.Option) *httpJob {
	j := &httpJob{t: t, Pipeline: streamtest.New(time.Second, options...)}
	note := dstream.WithOnListen(func(a net.Addr) { j.address = a.String() })
	j.Recording = streamtest.Record(dstream.HTTPText(j.Context(), ":0", note, dstream.WithMaxBody(1000), dstream.WithMaxLine(10)))
	require.NoError(t, j.Start())
	t.Cleanup(func() { require.NoError(t, j.Close()) })
	return j
}

// post returns the status, or 0 if there was no answer, and the Retry-After header.
func (j *httpJob) post(body string) (status int, retryAfter string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := client.Post("http://"+j.address, "text/plain", strings.NewReader(body))
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("Retry-After")
}

func (j *httpJob) expect(want int, body string) {
	j.t.Helper()
	status, _ := j.post(body)
	require.Equal(j.t, want, status)
}

func TestHTTPTextLosesNothingAcknowledgedWhenThePowerFails(t *testing.T) {
	disk := vfstest.NewMem()
	j := newHTTPJob(t, dstream.WithStorage(storage.Dir(disk, "checkpoint")))
	j.expect(http.StatusOK, "a\r\nb")
	disk.Halt()
	_ = j.Crash() // the job may have met the dead disk first
	disk.Crash()

	require.NoError(t, j.Start())
	j.expect(http.StatusOK, "c\n")
	require.NoError(t, j.CrashInBatch())
	require.NoError(t, j.Start())
	j.expect(http.StatusOK, "d\n")
	require.NoError(t, j.Close())
	require.Equal(t, [][]string{{"a", "b", "c"}, {"d"}}, j.Batches())
}

func TestHTTPTextAcknowledgesNothingOnAFullDisk(t *testing.T) {
	disk, full := vfstest.NewMem(), errors.New("no space left on device")
	j := newHTTPJob(t, dstream.WithStorage(storage.Dir(disk, "checkpoint")))
	j.expect(http.StatusOK, "kept\n")
	disk.SetHook(func(op vfstest.Op) error {
		if op.Name == "write" {
			return full
		}
		return nil
	})
	status, _ := j.post("refused\n")
	require.Contains(t, []int{0, http.StatusInternalServerError}, status)
	require.ErrorIs(t, j.Wait(), full)

	disk.SetHook(nil)
	require.NoError(t, j.Advance(1))
	require.Equal(t, []string{"kept"}, j.Records())
}

func TestHTTPTextAsksSendersToComeBackWhileItIsFull(t *testing.T) {
	j, body := newHTTPJob(t, dstream.WithMemory(1000)), strings.Repeat("123456789\n", 60)
	j.expect(http.StatusOK, body)
	status, retryAfter := j.post(body)
	require.Equal(t, http.StatusTooManyRequests, status)
	require.Equal(t, "1", retryAfter)

	require.NoError(t, j.Advance(2))
	j.expect(http.StatusOK, body)
	j.expect(http.StatusRequestEntityTooLarge, body+body)
	j.expect(http.StatusRequestEntityTooLarge, "fine\nover ten bytes\n")
	require.NoError(t, j.Close())
	require.Len(t, j.Records(), 120)
}

func TestHTTPTextRefusesToStartWithABadSetting(t *testing.T) {
	taken := newHTTPJob(t).address
	for _, c := range []struct {
		address, cause string
		maxBody        int64
	}{{taken, taken, 1}, {"8080", "use host:port", 1}, {":0", "WithMaxBody(0)", 0}} {
		p := streamtest.New(time.Second)
		streamtest.Record(dstream.HTTPText(p.Context(), c.address, dstream.WithMaxBody(c.maxBody)))
		require.ErrorContains(t, p.Start(), c.cause)
	}
}
