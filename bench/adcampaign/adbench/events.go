//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/internal/broker"
)

const (
	campaigns, adsPerCampaign = 100, 10
	visitors                  = 10_000
	windowMillis              = 10_000
	firstWindow               = 1_767_225_600_000 // the start of 2026
)

var (
	adTypes    = []string{"banner", "modal", "sponsored-search", "mail", "mobile"}
	eventTypes = []string{"view", "click", "purchase"}
)

// generator makes the events, and tells a ledger the results that they must give.
type generator struct {
	random                *rand.Rand
	campaigns, ads, other []string // ad i belongs to campaign i / adsPerCampaign
	topic                 *broker.Topic
	ledger                *ledger
	perWindow             int

	sent   int
	counts [campaigns]int // of the window that is open
	slab   []byte
}

func newGenerator(topic *broker.Topic, l *ledger, perWindow int) *generator {
	g := &generator{random: rand.New(rand.NewPCG(1, 2)), topic: topic, ledger: l, perWindow: perWindow}
	g.campaigns, g.ads, g.other = g.ids(campaigns), g.ids(campaigns*adsPerCampaign), g.ids(visitors)
	return g
}

// ids returns n ids that have the form of a UUID.
func (g *generator) ids(n int) (ids []string) {
	for range n {
		hex := fmt.Sprintf("%016x%016x", g.random.Uint64(), g.random.Uint64())
		ids = append(ids, hex[:8]+"-"+hex[8:12]+"-"+hex[12:16]+"-"+hex[16:20]+"-"+hex[20:])
	}
	return ids
}

// adsFile returns a line "ad,campaign" for each ad.
func (g *generator) adsFile() (text []byte) {
	for i, ad := range g.ads {
		text = fmt.Appendf(text, "%s,%s\n", ad, g.campaigns[i/adsPerCampaign])
	}
	return text
}

// send sends the next event, which is due at the given time. The first of a window in each partition is a
// view, so that every engine can close the window before as soon as it has those.
func (g *generator) send(ctx context.Context, due time.Time) {
	window, place := g.sent/g.perWindow, g.sent%g.perWindow
	start := firstWindow + int64(window)*windowMillis
	if place == 0 && window > 0 {
		g.ledger.expect(start, g.campaigns, g.counts[:], due)
		clear(g.counts[:])
	}
	ad, kind := g.random.IntN(len(g.ads)), g.random.IntN(len(eventTypes))
	if place < broker.Partitions {
		kind = 0
	}
	if kind == 0 {
		g.counts[ad/adsPerCampaign]++
	}
	at := start + int64(place)*windowMillis/int64(g.perWindow)
	g.topic.Send(ctx, &kgo.Record{Value: g.encode(ad, kind, at), Partition: int32(g.sent % broker.Partitions), Timestamp: time.UnixMilli(at)})
	g.sent++
}

func (g *generator) encode(ad, kind int, at int64) []byte {
	const most = 300
	if cap(g.slab) < most {
		g.slab = make([]byte, 0, 1<<20)
	}
	b := append(append(g.slab, `{"user_id":"`...), g.other[g.random.IntN(visitors)]...)
	b = append(append(b, `","page_id":"`...), g.other[g.random.IntN(visitors)]...)
	b = append(append(b, `","ad_id":"`...), g.ads[ad]...)
	b = append(append(b, `","ad_type":"`...), adTypes[g.random.IntN(len(adTypes))]...)
	b = append(append(b, `","event_type":"`...), eventTypes[kind]...)
	b = strconv.AppendInt(append(b, `","event_time":"`...), at, 10)
	b = append(b, `","ip_address":"1.2.3.4"}`...)
	g.slab = b[len(b):]
	return b
}

// through returns how many events are left until n more windows have ended, and every partition shows it.
func (g *generator) through(n int) int {
	return (g.sent/g.perWindow+n)*g.perWindow + broker.Partitions - g.sent
}

// flood sends n windows as fast as it can.
func (g *generator) flood(ctx context.Context, n int) error {
	for left := g.through(n); left > 0 && ctx.Err() == nil; left-- {
		g.send(ctx, time.Time{})
	}
	return g.topic.Sync(ctx)
}

// pace sends n windows at a fixed rate. An event that goes out late still counts from when it was due.
func (g *generator) pace(ctx context.Context, n, rate int) error {
	began := time.Now()
	for i, total := 0, g.through(n); i < total && ctx.Err() == nil; i++ {
		due := began.Add(time.Duration(i) * time.Second / time.Duration(rate))
		if early := time.Until(due); early > 0 {
			time.Sleep(max(early, 2*time.Millisecond))
		}
		g.send(ctx, due)
	}
	return g.topic.Sync(ctx)
}
