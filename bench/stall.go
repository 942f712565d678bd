//go:build linux

package main

import (
	"io"
	"sync"
	"time"
)

// stall floods for d, and reads none of the engine's output during the middle half of that.
func (t *trial) stall(d time.Duration) error {
	var pause sync.WaitGroup
	defer pause.Wait()
	pause.Go(func() {
		time.Sleep(d / 4)
		t.valve.Lock()
		defer t.valve.Unlock()
		time.Sleep(d / 2)
	})
	return t.flood(d)
}

// valveReader reads only while its valve is not locked.
type valveReader struct {
	io.Reader
	valve *sync.RWMutex
}

func (r valveReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.valve.RLock()
	defer r.valve.RUnlock()
	return n, err
}
