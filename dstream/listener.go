package dstream

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/worker"
)

// EventKind says what an [Event] reports. Later releases may add kinds.
type EventKind string

// The kinds, with the fields that each sets besides Kind and Time.
const (
	RestoreStarted    EventKind = "restore started"    // Bytes; only with a checkpoint
	RestoreCompleted  EventKind = "restore completed"  // Bytes, Duration, the Batch restored, and Records to replay
	ReceiverStarted   EventKind = "receiver started"   // Operator; of any source, and after each failure too
	ReceiverStopped   EventKind = "receiver stopped"   // Operator, and Err if it failed
	BatchStarted      EventKind = "batch started"      // Batch, Records, Bytes, Delay
	OutputCompleted   EventKind = "output completed"   // Batch, Operator, Duration, and Err if it failed
	Retrying          EventKind = "retrying"           // Batch, Operator, Err; of a sink, or a source's Reread
	TimeSpent         EventKind = "time spent"         // Batch, Operator, Duration; of each that took 5% of a batch
	BatchCompleted    EventKind = "batch completed"    // as BatchStarted, Duration, and Err and Operator if it failed
	CheckpointWritten EventKind = "checkpoint written" // Batch, Bytes of state, Duration
	JobEnded          EventKind = "job ended"          // Err if it failed, and Operator if one was the cause
)

// Event is something that has happened to a job on this node. Times are from the job's clock.
type Event struct {
	Kind     EventKind
	Time     time.Time
	Batch    time.Time     // the batch's time
	Operator string        // as in [OperatorStatus]
	Records  int64         // the batch's input, on all nodes
	Bytes    int64         // the size of that input, or of the state
	Delay    time.Duration // the scheduling delay: from the batch's time to its start
	Duration time.Duration // the processing time
	Err      error         // its text has credentials masked, and may quote a record
}

const (
	// listenerQueue is how many events wait for one listener.
	listenerQueue = 4096
	// listenerGrace is how long the end of a job waits for its listeners.
	listenerGrace = time.Second
)

// Listener follows a job. It is safe for concurrent use.
type Listener struct {
	watcher *watcher
	handle  func(Event)
	logger  *slog.Logger
	missed  atomic.Int64
	panics  sync.Once

	mu    sync.Mutex
	queue []Event
	idle  chan struct{} // set while a goroutine delivers, and closed when it ends
}

// Listen has f called with the job's events, in order, on a goroutine of its own. f may be nil, to
// use only [Listener.Status]. Call Listen before Start; a later call is an error that ends the job.
//
// A listener never delays a batch. Up to 4096 events wait for it, and past that the oldest is missed.
// So is an event on which f panics. The end of a job waits a second at most for f to catch up.
func (c *Context) Listen(f func(Event)) *Listener {
	w, inTime := c.job().Observe(func() worker.Observer { return newWatcher(c) }).(*watcher)
	if !inTime {
		w = newWatcher(c)
	}
	l := &Listener{watcher: w, handle: f, logger: c.job().Settings().Logger}
	if f != nil {
		w.add(l)
	}
	return l
}

// Missed returns how many events the listener has missed.
func (l *Listener) Missed() int64 { return l.missed.Load() }

// Status returns what the job is doing now. It waits for no batch, and is exact whatever was missed.
func (l *Listener) Status() Status { return l.watcher.snapshot() }

func (l *Listener) post(e Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == listenerQueue {
		l.take()
		l.missed.Add(1)
	}
	l.queue = append(l.queue, e)
	if l.idle == nil {
		l.idle = make(chan struct{})
		go l.deliver()
	}
}

func (l *Listener) take() (e Event) {
	e, l.queue[0], l.queue = l.queue[0], Event{}, l.queue[1:]
	return e
}

// deliver runs only while there are events, so that nothing has to stop it.
func (l *Listener) deliver() {
	finished := false
	defer func() {
		if finished {
			return
		}
		l.missed.Add(1)
		if value := recover(); value != nil { // or else it was runtime.Goexit
			l.panics.Do(func() {
				l.logger.Error("a listener panicked; later panics are only counted", "error", fault.Recovered("a listener", value))
			})
		}
		go l.deliver()
	}()
	for e, ok := l.next(); ok; e, ok = l.next() {
		l.handle(e)
	}
	finished = true
}

func (l *Listener) next() (Event, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) > 0 {
		return l.take(), true
	}
	close(l.idle)
	l.idle = nil
	return Event{}, false
}

// flush waits until the queue is delivered, or gives it up when expired is closed.
func (l *Listener) flush(expired <-chan struct{}) {
	l.mu.Lock()
	idle := l.idle
	l.mu.Unlock()
	if idle == nil {
		return
	}
	select {
	case <-idle:
	case <-expired:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.missed.Add(int64(len(l.queue)))
		l.queue = nil
	}
}
