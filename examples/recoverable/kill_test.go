//go:build integration

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

const kills = 100

func TestIntegrationKill(t *testing.T) {
	binary := proctest.Build(t, ".")
	t.Run("http", func(t *testing.T) { killWhilePosting(newSite(t, binary)) })
	t.Run("directory", func(t *testing.T) { killWhileDropping(newSite(t, binary)) })
}

// killOften starts the job and kills it, on another number of workers each time. A fifth of the kills
// come at once, and so during the recovery. The others come once feed has got the job going; they are
// spread over the batch interval, or follow closely on a new output file.
func (s *site) killOften(args []string, feed func(*proctest.Process) (stop func())) {
	random := rand.New(rand.NewPCG(1, 2))
	for range kills {
		p, stop := s.start(append(args, "-workers", strconv.Itoa(1+random.IntN(4)))...), func() {}
		when := random.IntN(5)
		if when > 0 {
			stop = feed(p)
		}
		if files := s.Files(); when > 2 {
			p.Await("a new file", func() bool { s.Read(); return s.Files() > files })
		}
		if when < 4 {
			time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
		}
		p.Kill()
		stop()
		s.Read()
	}
}

// poster sends each request once, and keeps its status, or 0 if it got no answer.
type poster struct {
	sent, acknowledged atomic.Int64
	statuses           sync.Map
}

func (p *poster) post(client *http.Client, address string) (status int) {
	id := p.sent.Add(1)
	response, err := client.Post("http://"+address, "text/plain", strings.NewReader(fmt.Sprintf("all r%d\nr%[1]d\n", id)))
	if err == nil {
		status = response.StatusCode
		response.Body.Close()
	}
	p.statuses.Store(id, status)
	if status == http.StatusOK {
		p.acknowledged.Add(1)
	}
	return status
}

// feed keeps three requests in flight, and returns once one is acknowledged.
func (p *poster) feed(job *proctest.Process) (stop func()) {
	address, before := job.AwaitLog(`listening.* address=(\S+)\s`), p.acknowledged.Load()
	client := &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}
	ctx, cancel := context.WithCancel(context.Background())
	var senders sync.WaitGroup
	for range 3 {
		senders.Go(func() {
			for ctx.Err() == nil && p.post(client, address) != 0 {
				time.Sleep(time.Millisecond)
			}
		})
	}
	job.Await("an acknowledgement", func() bool { return p.acknowledged.Load() > before })
	return func() {
		cancel()
		senders.Wait()
		client.CloseIdleConnections()
	}
}

func killWhilePosting(s *site) {
	var requests poster
	args := []string{"-listen", ":0"}
	s.killOften(args, requests.feed)
	last := s.start(args...)
	requests.feed(last)()
	totals, taken, unanswered := s.finish(last), 0, 0
	for id, status := range requests.statuses.Range {
		word, allowed := fmt.Sprint("r", id), []int{0}
		switch status {
		case http.StatusOK:
			allowed = []int{2}
		case 0:
			allowed = []int{0, 2}
			unanswered++
		}
		require.Contains(s.t, allowed, totals[word], "%s, answered with %d", word, status)
		taken += totals[word] / 2
	}
	require.Equal(s.t, taken, totals["all"])
	require.Len(s.t, totals, taken+1)
	s.t.Logf("%d requests acknowledged, %d unanswered, %d counted, in %d files", requests.acknowledged.Load(), unanswered, taken, s.Files())
}

func killWhileDropping(s *site) {
	want, dropped := map[string]int{}, 0
	drop := func(lines int) {
		dropped++
		name := fmt.Sprintf("f%05d", dropped)
		want[name], want["all"] = lines, want["all"]+lines
		text := bytes.Repeat([]byte("all "+name+"\r\n"), lines)
		if dropped%4 == 0 {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(text) // a buffer does not fail
			require.NoError(s.t, w.Close())
			name, text = name+".gz", packed.Bytes()
		}
		s.Drop(name, text)
	}
	args := []string{"-dir", s.In}
	s.killOften(args, func(*proctest.Process) func() {
		drop(1)
		drop(100)
		if dropped%7 == 0 {
			drop(200_000) // several blocks, so that kills come in the middle of a file
		}
		return func() { drop(2) } // while the job is down
	})
	last := s.start(args...)
	drop(1)
	last.Await("every line", func() bool { return s.Read()["all"] >= want["all"] })
	require.Equal(s.t, want, s.finish(last))
	s.t.Logf("%d lines of %d files counted, in %d files", want["all"], dropped, s.Files())
}
