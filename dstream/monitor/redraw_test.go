//go:build integration

package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

// stage serves the page with the report of a script.
type stage struct {
	files *Monitor
	mu    sync.Mutex
	*script
}

func newStage(s *script) *stage {
	return &stage{files: New(dstream.NewContext(time.Second)), script: s}
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasSuffix(r.URL.Path, "status.json") {
		s.files.ServeHTTP(w, r)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.NewEncoder(w).Encode(newReport(s.status, s.history, 0)) // it fails only if the browser has gone
}

// next changes the status, runs a batch, and waits until the page has drawn that.
func (s *stage) next(p *tab, change func(*dstream.Status)) {
	s.mu.Lock()
	change(&s.status)
	s.batches(1, time.Second, time.Millisecond, 1)
	s.status.Batches++
	drawn := fmt.Sprint(s.status.Batches, " batch")
	s.mu.Unlock()
	p.shows("#tiles", drawn)
}

// mouse sends a real event at the middle of an element.
func (p *tab) mouse(kind input.DispatchMouseEventType, selector string) {
	p.t.Helper()
	at, err := chromedp.Run(p.ctx, chromedp.Evaluate[[2]float64](fmt.Sprintf(`(e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(document.querySelector(%q))`, selector)))
	require.NoError(p.t, err)
	event := input.DispatchMouseEventParams{Type: kind, X: at[0], Y: at[1]}
	if kind != "mouseMoved" {
		event.Button, event.ClickCount = "left", 1
	}
	_, err = chromedp.Call(p.ctx, input.DispatchMouseEvent, event)
	require.NoError(p.t, err)
}

func redrawLeavesTheReaderAlone(t *testing.T, browser context.Context) {
	s := newStage(newScript(time.Second))
	s.batches(20, time.Second, time.Millisecond, 1)
	failure := func(text string) func(*dstream.Status) {
		return func(s *dstream.Status) {
			op := &s.Operators[1]
			op.Err, op.ErrTime, op.Restarts = errors.New(text+strings.Repeat("\nand more", 50)), s.Time, op.Restarts+1
		}
	}
	p := openTab(t, browser, s)
	s.next(p, failure("first"))

	p.eval(`(pre => { pre.scrollTop = 200; pre.focus(); getSelection().selectAllChildren(pre); })(document.querySelector("#ends pre"))`)
	s.next(p, failure("first"))
	p.shows("#ends", "2 failures")
	assert.Equal(t, "PRE,200,first,true", p.eval(
		`[document.activeElement.tagName, document.activeElement.scrollTop, String(getSelection()).slice(0, 5), document.getElementById("held").hidden]`))
	s.next(p, failure("second"))
	p.shows("#ends pre", "first")
	p.shows("#held:not([hidden])", "out of date")
	p.eval(`getSelection().empty()`)
	p.shows("#ends pre", "second")
	p.await(`document.getElementById("held").hidden`, "true")

	p.eval(`document.querySelector("#batches summary").focus({focusVisible: true})`)
	p.shows("#paused", "keyboard")
	focused := p.eval("document.activeElement.innerText")
	s.next(p, failure("second"))
	assert.Equal(t, focused, p.eval("document.activeElement.innerText"))
	p.eval("document.activeElement.blur()")

	const third = "#batches :nth-child(3) summary"
	p.mouse("mouseMoved", third)
	p.shows("#paused", "pointer")
	aimedAt := p.eval(fmt.Sprintf("document.querySelector(%q).innerText", third))
	p.mouse("mousePressed", third)
	s.next(p, failure("second"))
	p.mouse("mouseReleased", third)
	p.shows("#batches [open] summary", aimedAt)
}

func fortyNamesCanBeRead(t *testing.T, browser context.Context) {
	s := newStage(newScript(time.Second))
	s.status.Operators = s.status.Operators[:1]
	for i := 1; i < 40; i++ {
		s.status.Operators = append(s.status.Operators, dstream.OperatorStatus{
			Name: fmt.Sprint("enrich-orders-with-the-customer-", i), Kind: "Map", Site: "example.com/shop/orders/pipeline.go:120",
			Parents: []string{s.status.Operators[(i-1)-(i-1)%10/9*8].Name}, Output: i%10 == 9,
		})
	}
	s.batches(20, time.Second, time.Millisecond, 1)
	p := openTab(t, browser, s)
	p.await(`document.querySelectorAll(".operator").length`, "40")
	const cut = `[...document.querySelectorAll(".operator, .operator strong")].filter(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight + 1).length`
	assert.Equal(t, "0", p.eval(cut))

	const second = "#graph > :nth-child(2)"
	p.mouse("mousePressed", second)
	p.mouse("mouseReleased", second)
	s.next(p, func(*dstream.Status) {})
	p.shows("#graph [open]", "Map at example.com/shop/orders/pipeline.go:120")
	assert.Equal(t, "true", p.eval(`document.querySelector("#graph [open]").contains(document.activeElement)`))
	p.checkLooks("forty")
	assert.Equal(t, "0", p.eval(cut), "on a phone")
}
