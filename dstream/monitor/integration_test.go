//go:build integration

package monitor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

func TestIntegrationPromtoolAcceptsTheMetrics(t *testing.T) {
	for _, r := range []*rig{healthy(t), overloaded(t), failing(t)} {
		check := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
		check.Stdin = r.get("/metrics").Body
		out, err := check.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
}

// startBrowser starts a Chromium that can resolve no name, and so reaches only the test's server.
func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "run scripts/servers install tools")
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(3 * patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-features", "MediaRouter,OptimizationHints,Translate,DnsOverHttps,AsyncDns,NetworkTimeServiceQuerying"),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
		"disable-component-update", "disable-sync", "disable-dev-shm-usage", "hide-scrollbars",
		"no-proxy-server", "no-pings", "disable-extensions", "disable-default-apps", "disable-domain-reliability", "disable-breakpad",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	require.NoError(t, chromedp.Do(ctx))
	return ctx
}

// tab shows a monitor's page, under a prefix.
type tab struct {
	t      *testing.T
	ctx    context.Context
	server *httptest.Server

	mu         sync.Mutex
	complaints []string // exceptions, failed requests, and what the content policy refused
}

func openTab(t *testing.T, browser context.Context, h http.Handler) *tab {
	mux := http.NewServeMux()
	mux.Handle("/jobs/words/", h)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p := openURL(t, browser, server.URL+"/jobs/words/")
	p.server = server
	return p
}

func openURL(t *testing.T, browser context.Context, url string) *tab {
	ctx, closeTab := chromedp.NewContext(browser)
	p := &tab{t: t, ctx: ctx}
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx))
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			p.complaints = append(p.complaints, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			p.complaints = append(p.complaints, e.Entry.Text+" "+e.Entry.URL)
		}
	}))
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url)))
	return p
}

func (p *tab) eval(expression string) string {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(p.t, err)
	return result
}

// await waits until the value of a JavaScript expression contains want.
func (p *tab) await(expression, want string) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		require.NoError(t, err)
		assert.Contains(t, got, want)
	}, patience, 50*time.Millisecond)
}

// shows waits until the first element that selector matches displays want.
func (p *tab) shows(selector, want string) {
	p.t.Helper()
	p.await(fmt.Sprintf("document.querySelector(%q)?.innerText", selector), want)
}

func (p *tab) click(selector string) {
	p.eval(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

// checkLooks checks the page on a desktop and, in dark mode, on a phone. With MILLRACE_SCREENSHOTS
// set to a directory, it saves a picture of each.
func (p *tab) checkLooks(name string) {
	for _, look := range []struct {
		scheme, background string
		width              int64
	}{{"light", "rgb(244, 245, 247)", 1280}, {"dark", "rgb(15, 19, 26)", 375}} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		require.NoError(p.t, err)
		require.NoError(p.t, chromedp.Do(p.ctx, chromedp.EmulateViewport(look.width, 800)))
		p.await("getComputedStyle(document.body).backgroundColor", look.background)
		p.await("document.documentElement.scrollWidth", fmt.Sprint(look.width))
		if dir := os.Getenv("MILLRACE_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			require.NoError(p.t, err)
			require.NoError(p.t, os.WriteFile(filepath.Join(dir, name+"-"+look.scheme+".png"), picture, 0o644))
		}
	}
	assert.Equal(p.t, "true", p.eval(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.href))`))
	p.mu.Lock()
	defer p.mu.Unlock()
	assert.Empty(p.t, p.complaints)
}

func TestIntegrationPage(t *testing.T) {
	browser := startBrowser(t)

	t.Run("healthy", func(t *testing.T) {
		r := healthy(t)
		p := openTab(t, browser, r)
		p.shows("#summary", "Keeping up")
		p.shows("#tiles", "20% of the interval")
		p.shows("#graph", "3 in state")
		p.shows("#time-chart .u-legend", "200 ms")
		p.await(`(c => c.getContext("2d").getImageData(0, 0, c.width, c.height).data.some(Boolean))(document.querySelector("canvas"))`, "true")
		r.run(30)
		p.shows("#tiles", "35 batches")
		p.click("#batches summary")
		p.shows("#batches [open]", "store")
		opened := p.eval(`document.querySelector("#batches [open]").innerText`)
		r.run(1)
		p.shows("#tiles", "36 batches")
		p.shows("#batches [open]", opened)
		p.checkLooks("healthy")

		p.server.Close()
		p.shows("#summary", "The job does not answer")
	})

	t.Run("overloaded", func(t *testing.T) {
		p := openTab(t, browser, overloaded(t))
		p.shows("#summary", "Slowed by store")
		p.shows("#graph [data-state=slowed]", "store")
		p.click("#lists :last-child")
		p.shows("#batches summary", "1.5 s")
		p.checkLooks("overloaded")
	})

	t.Run("failing", func(t *testing.T) {
		r := failing(t)
		p := openTab(t, browser, r)
		p.shows("#summary", "Stalled on <b>store</b>")
		p.shows("#ends pre", markup)
		r.fail()
		p.shows("#summary", "Failed in <b>store</b>")
		p.click("#batches summary")
		p.shows("#batches [open] pre", "postgres://ann:xxxxx@db/app refused "+markup)
		assert.Equal(t, "0", p.eval(`document.querySelectorAll("b, img[onerror]").length`))
		p.checkLooks("failing")
	})

	t.Run("restoring in a cluster", func(t *testing.T) {
		s := newScript(time.Second)
		s.status.Phase, s.status.Durable, s.status.Restored = dstream.Restoring, true, 0.4
		s.status.Nodes, s.status.Node = []string{"one:7000", "two:7000"}, 1
		s.status.Operators = []dstream.OperatorStatus{
			{Name: "orders", Source: true}, {Name: "refunds", Source: true},
			{Name: "timed", Parents: []string{"orders"}, Watermark: s.status.Time.Add(-time.Minute), HeldBy: "orders", HeldByPartition: "7"},
			{Name: "join", Parents: []string{"timed", "refunds", "orders"}},
			{Name: "store", Parents: []string{"join"}, Output: true}, {Name: "audit", Parents: []string{"timed"}, Output: true},
		}
		p := openTab(t, browser, newStage(s))
		p.shows("#summary", "Restoring the checkpoint: 40%")
		p.await(`document.querySelector("progress:not([hidden])")?.value`, "0.4")
		p.shows("#watermarks", "1 min behind the clock · held by partition 7 of orders")
		p.shows("#nodes :first-child", "leader")
		p.shows("#nodes > :last-child", "this node")
		p.checkLooks("restoring")
	})

	t.Run("storage and measures", func(t *testing.T) {
		s := newScript(time.Second)
		for i := range int64(30) {
			hits := 9 * max(i-10, 0) // none at first
			s.status.Measures = []dstream.Measure{
				{Name: "state_memory_bytes", Value: 64 << 20}, {Name: "state_disk_bytes", Value: 3 << 30},
				{Name: "state_hits", Value: hits}, {Name: "state_misses", Value: i},
			}
			s.batches(1, time.Second, time.Millisecond, 1)
		}
		s.status.Operators[1].Measures = []dstream.Measure{
			{Name: "open_files", Value: 2}, {Name: "open_bytes", Value: 5 << 20}, {Name: "calls_in_flight", Value: 17},
		}
		s.status.Savepoint = dstream.Savepoint{Place: "s3://saved/one", Taken: s.status.Time.Add(-time.Hour), Bytes: 1 << 30}
		s.status.SavepointErr, s.status.Holding = errors.New("access denied"), "input waits for room"
		s.status.Counters = []dstream.Measure{{Name: markup, Value: 1234}}
		p := openTab(t, browser, newStage(s))
		for _, want := range []string{"64 MiB in memory · 3 GiB on disk", "90% of recent keys", "1 h ago", "s3://saved/one · 1 GiB", "access denied"} {
			p.shows("#storage", want)
		}
		p.shows("#graph", "2 open files of 5 MiB")
		p.shows("#graph", "17 in flight")
		p.shows("#detail", "Input waits for room.")
		p.shows("#counters", markup+"\n1,234")
		p.checkLooks("storage")
	})

	t.Run("redraw", func(t *testing.T) { redrawLeavesTheReaderAlone(t, browser) })
	t.Run("forty operators", func(t *testing.T) { fortyNamesCanBeRead(t, browser) })
	t.Run("Postgres outage", func(t *testing.T) { postgresOutage(t, browser) })
	t.Run("stuck Kafka partition", func(t *testing.T) { stuckPartition(t, browser) })
	t.Run("cluster", func(t *testing.T) { clusterNodes(t, browser) })
}
