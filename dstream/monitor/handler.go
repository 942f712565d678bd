package monitor

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
)

//go:embed page
var page embed.FS

// contentPolicy lets the page load only its own files, and run no script that text could smuggle in.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'"

// ServeHTTP answers GET and HEAD. It goes by the last element of the path, so it can be mounted under
// any prefix that ends in a slash, stripped or not:
//
//	/             the page
//	/status.json  the page's data
//	/metrics      the job's, the Go runtime's and the process's metrics
//	/healthz      503 once the job has failed, or else 200
//	/readyz       200 while the job runs and is not restoring or stalled, or else 503
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "the monitor is read-only", http.StatusMethodNotAllowed)
		return
	}
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	switch _, name := path.Split(r.URL.Path); name {
	case "status.json":
		header.Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(m.report()) // it fails only if the client has gone
	case "metrics":
		m.metrics.ServeHTTP(w, r)
	case "healthz":
		m.probe(w, starting, restoring, keepingUp, slowed, stalled, stopped)
	case "readyz":
		m.probe(w, keepingUp, slowed)
	default:
		serveFile(w, r, name)
	}
}

func (m *Monitor) probe(w http.ResponseWriter, good ...state) {
	_, v := m.verdict()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !slices.Contains(good, v.State) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintln(w, v.Summary)
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	// The page's links are relative, so they need the slash that a stripped prefix may have lacked.
	if asked, _, _ := strings.Cut(r.RequestURI, "?"); name == "" && asked != "" && !strings.HasSuffix(asked, "/") {
		w.Header().Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusFound)
		return
	}
	name = cmp.Or(name, "index.html")
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.Error(w, "not found; the page is at a path that ends in a slash", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(name)), "text/plain; charset=utf-8"))
	_, _ = w.Write(content) // it fails only if the client has gone
}
