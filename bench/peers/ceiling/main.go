// Command ceiling is a hand-tuned word count that marks the practical limit
// for portable Go: one worker per core, large reads, no allocation per line or
// word, and a private hash table for each worker.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

const blockSize = 256 << 10 // also the longest line accepted

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: [BATCH_MS=1000] ceiling HOST PORT")
	}
	interval, err := time.ParseDuration(cmp.Or(os.Getenv("BATCH_MS"), "1000") + "ms")
	if err != nil || interval <= 0 {
		log.Fatal("BATCH_MS must be a positive number")
	}
	conn, err := net.Dial("tcp", net.JoinHostPort(os.Args[1], os.Args[2]))
	if err != nil {
		log.Fatal(err)
	}

	src := &source{conn: conn}
	workers := make([]*worker, runtime.GOMAXPROCS(0))
	// A spare P lets the ticker run on time while every worker is busy.
	runtime.GOMAXPROCS(len(workers) + 1)
	var running sync.WaitGroup
	for i := range workers {
		workers[i] = &worker{active: newTable(), spare: newTable()}
		running.Add(1)
		go func() {
			defer running.Done()
			workers[i].run(src)
		}()
	}
	done := make(chan struct{})
	go func() {
		running.Wait()
		close(done)
	}()

	out := bufio.NewWriterSize(os.Stdout, 256<<10)
	for tick := time.Tick(interval); ; {
		select {
		case <-tick:
			flush(workers, out)
		case <-done:
			flush(workers, out)
			return
		}
	}
}

// flush merges and prints what the workers have counted since the last flush.
func flush(workers []*worker, out *bufio.Writer) {
	for _, w := range workers {
		w.mu.Lock()
		w.active, w.spare = w.spare, w.active
		w.mu.Unlock()
	}
	total := workers[0].spare
	for _, w := range workers[1:] {
		w.spare.moveTo(total)
	}
	total.drain(out)
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}

type worker struct {
	mu     sync.Mutex
	active *table // guarded by mu
	spare  *table // owned by flush
}

func (w *worker) run(src *source) {
	buf := make([]byte, blockSize+padding)
	for {
		n, err := src.readLines(buf[:blockSize])
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		w.mu.Lock()
		w.active.count(buf, n)
		w.mu.Unlock()
	}
}

// source lets the workers take turns at the socket, so that each counts bytes
// that are already in its own core's cache.
type source struct {
	mu      sync.Mutex
	conn    net.Conn
	partial []byte // the unfinished line that ended the previous read
}

// readLines fills the start of buf with whole lines and returns their length.
func (s *source) readLines(buf []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := copy(buf, s.partial)
	if kept == len(buf) {
		return 0, bufio.ErrTooLong
	}
	n, err := s.conn.Read(buf[kept:])
	buf = buf[:kept+n]
	end := bytes.LastIndexByte(buf, '\n') + 1
	s.partial = append(s.partial[:0], buf[end:]...)
	return end, err
}
