package s3_test

import (
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/s3"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/storagetest"
)

func TestContract(t *testing.T) {
	storagetest.Run(t, func() storage.Storage {
		return s3.New(s3.Config{Client: new(mock).start(t), Bucket: "jobs", Prefix: "a/b"})
	})
}

func TestContractOnAStoreWithoutRanges(t *testing.T) {
	storagetest.Run(t, func() storage.Storage {
		return s3.New(s3.Config{Client: (&mock{ignoreRanges: true}).start(t), Bucket: "jobs"})
	})
}

func TestPrefixIsAFolder(t *testing.T) {
	client := new(mock).start(t)
	for _, prefix := range []string{"", "job", "job2", "job/inner", "a b+%&é"} {
		require.NoError(t, s3.New(s3.Config{Client: client, Bucket: "jobs", Prefix: prefix}).Create(t.Context(), "log"))
	}
	for prefix, want := range map[string]string{
		"": "s3://jobs", "job": "s3://jobs/job", "/job/": "s3://jobs/job", "a b+%&é": "s3://jobs/a b+%&é",
	} {
		s := s3.New(s3.Config{Client: client, Bucket: "jobs", Prefix: prefix})
		names, err := s.List(t.Context(), "")
		require.NoError(t, err)
		assert.Equal(t, []string{"log"}, names, "prefix %q", prefix)
		assert.Equal(t, want, s.String())
	}
}

func TestPassingErrorsAreTriedAgain(t *testing.T) {
	for name, f := range map[string]fault{
		"500": refuse(500, "InternalError"), "503": refuse(503, "SlowDown"), "429": refuse(429, "TooMany"),
		"409": refuse(409, "ConditionalRequestConflict"), "400": refuse(400, "RequestTimeout"),
		"hang-up": hangUp, "stall": stall,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, ctx := new(mock), t.Context()
			s := s3.New(s3.Config{Client: m.start(t), Bucket: "jobs", Prefix: "job", Logger: quiet, Timeout: 300 * time.Millisecond})
			m.inject(f)
			require.NoError(t, s.Put(ctx, "a", []byte("one")))
			m.inject(f)
			data, err := s.Get(ctx, "a", 0, -1)
			require.NoError(t, err)
			assert.Equal(t, "one", string(data))
			m.inject(f)
			require.ErrorIs(t, s.Create(ctx, "a"), fs.ErrExist)
			m.inject(f)
			require.NoError(t, s.Delete(ctx, "a"))
			m.inject(f)
			names, err := s.List(ctx, "")
			require.NoError(t, err)
			assert.Empty(t, names)
		})
	}
}

func TestConflictIsNotExistence(t *testing.T) {
	m := new(mock)
	s := s3.New(s3.Config{Client: m.start(t), Bucket: "jobs", Prefix: "job", Logger: quiet})
	require.NoError(t, s.Create(t.Context(), "first"))
	m.inject(refuse(409, "ConditionalRequestConflict"))
	assert.NoError(t, s.Create(t.Context(), "second"), "the rival's write failed, so the name is free")
}

func TestHalfAnAnswerIsReadAgain(t *testing.T) {
	m := new(mock)
	client := m.start(t)
	require.NoError(t, s3.New(s3.Config{Client: client, Bucket: "jobs", Prefix: "job"}).Put(t.Context(), "a", []byte("whole")))
	for _, then := range []fault{hangUp, stall} {
		open := func() *s3.Storage {
			m.inject(halfAnswer(then))
			return s3.New(s3.Config{Client: client, Bucket: "jobs", Prefix: "job", Logger: quiet, Timeout: 300 * time.Millisecond})
		}
		data, err := open().Get(t.Context(), "a", 0, -1)
		require.NoError(t, err)
		assert.Equal(t, "whole", string(data))
		names, err := open().List(t.Context(), "")
		require.NoError(t, err)
		assert.Equal(t, []string{"a"}, names)
	}
}

func TestLastingErrorsReturnAtOnce(t *testing.T) {
	for code, status := range map[string]int{"NoSuchBucket": 404, "AccessDenied": 403, "NotImplemented": 501, "PermanentRedirect": 301} {
		m := new(mock)
		s := s3.New(s3.Config{Client: m.start(t), Bucket: "jobs", Prefix: "job"})
		m.inject(refuse(status, code))
		_, err := s.Get(t.Context(), "a", 0, -1)
		require.ErrorContains(t, err, code)
		require.ErrorContains(t, err, "s3://jobs/job/a")
		require.NotErrorIs(t, err, fs.ErrNotExist)
		requests, _ := m.counts()
		assert.Equal(t, 1, requests)
	}
}

func TestUntrustedCertificateReturnsAtOnce(t *testing.T) {
	server := httptest.NewTLSServer(new(mock))
	defer server.Close()
	_, err := s3.New(s3.Config{Client: newClient(server.URL, "key", "secret"), Bucket: "jobs"}).List(t.Context(), "")
	assert.ErrorContains(t, err, "certificate")
}

func TestEndOfContextEndsTheTries(t *testing.T) {
	m := new(mock)
	ctx, cancel := context.WithCancel(t.Context())
	m.inject(refuse(503, "SlowDown"), func(w http.ResponseWriter, r *http.Request) { cancel(); stall(w, r) })
	err := s3.New(s3.Config{Client: m.start(t), Bucket: "jobs", Prefix: "job", Logger: quiet}).Put(ctx, "a")
	require.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, "SlowDown")
}

func TestObjectOverTheLimitIsRefused(t *testing.T) {
	pieces := slices.Repeat([][]byte{make([]byte, 1<<20)}, 5<<10+1)
	assert.ErrorContains(t, s3.New(s3.Config{Client: new(mock).start(t), Bucket: "jobs"}).Put(t.Context(), "a", pieces...), "at most 5 GiB")
}

func TestStartRefusesAnUnfitStore(t *testing.T) {
	client := new(mock).start(t)
	for want, s := range map[string]*s3.Storage{
		"ignores If-None-Match": s3.New(s3.Config{Client: (&mock{ignoreConditions: true}).start(t), Bucket: "jobs", Prefix: "job"}),
		"NoSuchBucket":          s3.New(s3.Config{Client: client, Bucket: "absent", Prefix: "job"}),
		"Client is nil":         s3.New(s3.Config{Bucket: "jobs", Prefix: "job"}),
		"Bucket is empty":       s3.New(s3.Config{Client: client, Prefix: "job"}),
		"Timeout is -1s":        s3.New(s3.Config{Client: client, Bucket: "jobs", Prefix: "job", Timeout: -time.Second}),
	} {
		p := streamtest.New(time.Second, dstream.WithStorage(s))
		streamtest.Record(streamtest.Batches(p, []int{1}))
		assert.ErrorContains(t, p.Start(), want)
	}
}

func TestJobOutlastsFaultsAndCrashes(t *testing.T) {
	m := new(mock)
	sumAcrossCrashes(t, s3.New(s3.Config{Client: m.start(t), Bucket: "jobs", Prefix: "job", Logger: quiet}), func(int) {
		m.inject(refuse(503, "SlowDown"), m.loseAnswer, m.serve, m.loseAnswer, hangUp)
	})
	_, left := m.counts()
	assert.Zero(t, left)
}

// sumAcrossCrashes pushes the numbers 1 to 6 to a job that sums them in a window, and crashes it
// after each. It calls disturb before each push.
func sumAcrossCrashes(t *testing.T, s dstream.Storage, disturb func(round int)) {
	p := streamtest.New(time.Second, dstream.WithStorage(s))
	numbers, input := dstream.NewPush[int](p.Context())
	sums := streamtest.Record(dstream.Window(numbers, time.Minute, time.Second).Reduce(func(a, b int) int { return a + b }))
	for round := 1; round <= 6; round++ {
		require.NoError(t, p.Start())
		disturb(round)
		require.NoError(t, input.Push(t.Context(), round))
		if round%2 == 0 {
			require.NoError(t, p.CrashInBatch())
		} else {
			require.NoError(t, p.Crash())
			require.NoError(t, p.Advance(1))
		}
	}
	require.NoError(t, p.Start())
	assert.Equal(t, []int{1, 3, 6, 10, 15, 21}, sums.Records())
	require.NoError(t, p.Close())
}
