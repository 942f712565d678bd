package httpsource

import (
	"net/http"
	"sync/atomic"

	"github.com/millrace/millrace/internal/hostcheck"
)

// Mounted is a receiver in a server of the user's, which is there before the job starts and after it ends.
type Mounted struct {
	http.Handler
	current atomic.Pointer[http.Handler] // nil until the first Open
}

// NewMounted returns a receiver that answers 503 until it is opened. Unless hosts is empty, it answers only to
// those names and to the ones that [hostcheck] always allows.
func NewMounted(hosts []string) *Mounted {
	m := new(Mounted)
	guard := hostcheck.New("", nil, hostRemedy)
	guard.Allow(hosts...)
	m.Handler = guard.Handler(http.HandlerFunc(m.serve))
	return m
}

// Open has later requests go to cfg. Those in flight stay with the Config that they began with.
func (m *Mounted) Open(cfg Config) { m.current.Store(new(newHandler(cfg))) }

func (m *Mounted) serve(w http.ResponseWriter, r *http.Request) {
	current := m.current.Load()
	if current == nil {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "the job has not started; send this again later", http.StatusServiceUnavailable)
		return
	}
	(*current).ServeHTTP(w, r)
}
