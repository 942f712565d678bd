// Command clickstream follows a web shop's visitors: their sessions and carts, what the adverts earn,
// how fast the pages load, and which addresses are robots.
//
//	clickstream [-follow] [-checkpoint DIR] [-out DIR] CLICKS IMPRESSIONS ORDERS
//
// The three files hold JSON, one record a line. This program is a yardstick for build times: a change
// to it makes the figures of earlier runs incomparable.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/rdd"
)

var (
	follow     = flag.Bool("follow", false, "wait for more lines")
	checkpoint = flag.String("checkpoint", "", "`directory` from which a later run goes on")
	out        = flag.String("out", "out", "`directory` for the results")
)

const (
	lateness    = 30 * time.Second
	sessionGap  = 30 * time.Minute
	cartTimeout = time.Hour
	attribution = 24 * time.Hour
	robotClicks = 100 // in ten seconds
)

// Click is a page view, or a change to a cart.
type Click struct {
	ID      string    `json:"id"`
	User    int64     `json:"user"`
	Address string    `json:"address"`
	Country string    `json:"country"`
	Page    string    `json:"page"`
	Action  string    `json:"action"` // view, add, remove or checkout
	Product string    `json:"product"`
	Cents   int64     `json:"cents"`
	LoadMS  float64   `json:"load_ms"`
	Time    time.Time `json:"time"`
}

// Impression is an advert that a user was shown.
type Impression struct {
	User     int64     `json:"user"`
	Campaign string    `json:"campaign"`
	Cents    int64     `json:"cents"`
	Time     time.Time `json:"time"`
}

// Order is a purchase.
type Order struct {
	ID    string    `json:"id"`
	User  int64     `json:"user"`
	Items []Item    `json:"items"`
	Time  time.Time `json:"time"`
}

// Item is a line of an order.
type Item struct {
	Product  string `json:"product"`
	Quantity int    `json:"quantity"`
	Cents    int64  `json:"cents"`
}

func (o Order) total() (cents int64) {
	for _, item := range o.Items {
		cents += int64(item.Quantity) * item.Cents
	}
	return cents
}

// read parses a file's lines, and writes those that it cannot parse to a directory of their own.
func read[T any](job *dstream.Context, name, path string, at func(T) time.Time) (*dstream.DStream[T], *eventtime.Stream[T]) {
	open := dstream.ReadFile
	if *follow {
		open = dstream.TailFile
	}
	lines := open(job, path).Named(name + " file").Filter(func(line string) bool { return strings.TrimSpace(line) != "" })
	records, rejected := dstream.TryMap(lines, func(line string) (record T, err error) {
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			return record, err
		}
		if at(record).IsZero() {
			return record, errors.New("it has no time")
		}
		return record, nil
	}, dstream.DeadLetter)
	save(rejected, "rejected-"+name)
	timed, _ := eventtime.Assign(records.Named("parsed "+name), at, eventtime.WithLateness(lateness))
	return records, timed.Named(name)
}

func save[T any](s *dstream.DStream[T], name string) {
	s.WriteTo(dstream.JSONSink[T](filepath.Join(*out, name))).Named(name + " sink")
}

// Session sums up one visit.
type Session struct {
	Clicks      int       `json:"clicks"`
	First, Last time.Time `json:"-"`
	Entry       string    `json:"entry"`
	Exit        string    `json:"exit"`
	Bought      bool      `json:"bought"`
}

func (s *Session) add(c Click) {
	s.merge(&Session{Clicks: 1, First: c.Time, Last: c.Time, Entry: c.Page, Exit: c.Page, Bought: c.Action == "checkout"})
}

func (s *Session) merge(other *Session) {
	if s.Clicks == 0 || other.First.Before(s.First) {
		s.First, s.Entry = other.First, other.Entry
	}
	if s.Clicks == 0 || other.Last.After(s.Last) {
		s.Last, s.Exit = other.Last, other.Exit
	}
	s.Clicks += other.Clicks
	s.Bought = s.Bought || other.Bought
}

func sessions(clicks *eventtime.Stream[Click]) {
	visits := eventtime.Aggregate(clicks, func(c Click) int64 { return c.User }, eventtime.Sessions(sessionGap),
		(*Session).add, (*Session).merge, func(s *Session) Session { return *s })
	save(visits.Named("sessions").Records(), "sessions")
}

// Place is a page as seen from one country.
type Place struct {
	Page    string `json:"page"`
	Country string `json:"country"`
}

// Histogram counts load times in buckets that double from 1 ms.
type Histogram struct {
	Buckets [16]int
	Sum     float64
	Count   int
}

// Speed is how fast a page loaded.
type Speed struct {
	Views  int     `json:"views"`
	MeanMS float64 `json:"mean_ms"`
	P95MS  float64 `json:"p95_ms"`
}

func (h *Histogram) add(c Click) {
	bucket := 0
	for bucket < len(h.Buckets)-1 && c.LoadMS > float64(int(1)<<bucket) {
		bucket++
	}
	h.Buckets[bucket]++
	h.Sum += c.LoadMS
	h.Count++
}

func (h *Histogram) merge(other *Histogram) {
	for i, n := range other.Buckets {
		h.Buckets[i] += n
	}
	h.Sum += other.Sum
	h.Count += other.Count
}

func (h *Histogram) speed() Speed {
	speed, seen := Speed{Views: h.Count, MeanMS: h.Sum / float64(h.Count)}, 0
	for i := 0; 100*seen < 95*h.Count; i++ {
		seen += h.Buckets[i]
		speed.P95MS = float64(int(1) << i)
	}
	return speed
}

func pageSpeeds(clicks *eventtime.Stream[Click]) {
	views := clicks.Filter(func(c Click) bool { return c.Action == "view" })
	speeds := eventtime.Aggregate(views, func(c Click) Place { return Place{c.Page, c.Country} },
		eventtime.Sliding(5*time.Minute, time.Minute), (*Histogram).add, (*Histogram).merge, (*Histogram).speed)
	save(speeds.Named("page speeds").Records(), "speeds")
}

// Cart is what a user has picked and not bought: the price of each product.
type Cart struct {
	Cents map[string]int64
}

// Reminder asks a user to come back to a cart.
type Reminder struct {
	User     int64     `json:"user"`
	Products []string  `json:"products"`
	Cents    int64     `json:"cents"`
	Due      time.Time `json:"due"`
}

type cartOfUser = eventtime.Keyed[int64, Cart, Reminder]

func changeCart(user *cartOfUser, c Click) {
	cart, exists := user.Get()
	if !exists {
		cart.Cents = map[string]int64{}
	}
	switch c.Action {
	case "add":
		cart.Cents[c.Product] = c.Cents
	case "remove":
		delete(cart.Cents, c.Product)
	case "checkout":
		clear(cart.Cents)
	}
	if len(cart.Cents) == 0 {
		user.Remove()
		user.CancelTimer("abandoned")
		return
	}
	user.Update(cart)
	user.SetEventTimer("abandoned", c.Time.Add(cartTimeout))
}

func remind(user *cartOfUser, timer eventtime.Timer) {
	cart, _ := user.Get()
	reminder := Reminder{User: user.Key(), Due: timer.Time}
	for product, cents := range cart.Cents {
		reminder.Products = append(reminder.Products, product)
		reminder.Cents += cents
	}
	slices.Sort(reminder.Products)
	user.Emit(reminder)
	user.Remove()
}

func abandonedCarts(clicks *eventtime.Stream[Click]) {
	changes := clicks.Filter(func(c Click) bool { return c.Action != "view" })
	reminders := eventtime.Process(changes, func(c Click) int64 { return c.User }, changeCart, remind)
	save(reminders.Named("carts").Records(), "reminders")
}

// Earnings is what a campaign's adverts cost, and the orders that followed them.
type Earnings struct {
	Campaign string `json:"campaign"`
	Orders   int    `json:"orders"`
	Cost     int64  `json:"cost"`
	Revenue  int64  `json:"revenue"`
}

func campaigns(impressions *eventtime.Stream[Impression], orders *eventtime.Stream[Order]) {
	matches := eventtime.LeftOuterJoin(impressions, orders,
		func(i Impression) int64 { return i.User }, func(o Order) int64 { return o.User }, 0, attribution)
	earnings := eventtime.Map(matches.Named("attribution"), func(m dstream.Joined[Impression, dstream.Optional[Order]]) Earnings {
		e := Earnings{Campaign: m.Left.Campaign, Cost: m.Left.Cents}
		if m.Right.Valid {
			e.Orders, e.Revenue = 1, m.Right.Value.total()
		}
		return e
	})
	hourly := eventtime.Reduce(earnings, func(e Earnings) string { return e.Campaign }, eventtime.Tumbling(time.Hour),
		func(a, b Earnings) Earnings {
			return Earnings{a.Campaign, a.Orders + b.Orders, a.Cost + b.Cost, a.Revenue + b.Revenue}
		})
	save(hourly.Named("campaigns").Records(), "campaigns")
}

// Customer is what a user has bought so far.
type Customer struct {
	User   int64  `json:"user"`
	Orders int    `json:"orders"`
	Cents  int64  `json:"cents"`
	Tier   string `json:"tier"`
}

func tierOf(cents int64) string {
	switch {
	case cents >= 100_000:
		return "gold"
	case cents >= 20_000:
		return "silver"
	default:
		return "plain"
	}
}

// promotions reports each customer who reaches another tier.
func promotions(orders *dstream.DStream[Order]) {
	byUser := dstream.Map(orders, func(o Order) dstream.Pair[int64, int64] { return dstream.KV(o.User, o.total()) })
	promoted, _ := dstream.MapWithState(byUser, func(user, cents int64, state *dstream.State[Customer]) (Customer, bool) {
		before, _ := state.Get()
		if state.TimingOut() {
			return before, false
		}
		now := Customer{User: user, Orders: before.Orders + 1, Cents: before.Cents + cents}
		now.Tier = tierOf(now.Cents)
		state.Update(now)
		return now, now.Tier != cmp.Or(before.Tier, tierOf(0))
	}, dstream.WithStateTimeout(365*24*time.Hour))
	save(promoted.Named("customers"), "promotions")
}

// Robot is an address that clicks too fast for a person.
type Robot struct {
	Address string `json:"address"`
	Clicks  int    `json:"clicks"`
}

func robots(clicks *dstream.DStream[Click]) {
	addresses := dstream.Map(clicks, func(c Click) string { return c.Address })
	busy := dstream.CountByValueAndWindow(addresses, 10*time.Second, 2*time.Second).Named("addresses").
		Filter(func(p dstream.Pair[string, int]) bool { return p.Value > robotClicks })
	save(dstream.Map(busy, func(p dstream.Pair[string, int]) Robot { return Robot{p.Key, p.Value} }), "robots")
}

// Trend is how often a product was looked at and bought in the last minute.
type Trend struct {
	Product     string
	Views, Sold int
}

func trends(clicks *dstream.DStream[Click], orders *dstream.DStream[Order]) {
	type count = dstream.Pair[string, int]
	lastMinute := func(counts *dstream.DStream[count], name string) *dstream.DStream[count] {
		return dstream.ReduceByKeyAndWindow(counts, func(a, b int) int { return a + b }, time.Minute, 10*time.Second).Named(name)
	}
	views := dstream.Map(clicks.Filter(func(c Click) bool { return c.Action == "view" && c.Product != "" }),
		func(c Click) count { return dstream.KV(c.Product, 1) })
	sold := dstream.FlatMap(orders, func(o Order) (counts []count) {
		for _, item := range o.Items {
			counts = append(counts, dstream.KV(item.Product, item.Quantity))
		}
		return counts
	})
	both := dstream.LeftOuterJoin(lastMinute(views, "views"), lastMinute(sold, "sales"))
	dstream.Map(both, func(p dstream.Pair[string, dstream.Joined[int, dstream.Optional[int]]]) Trend {
		return Trend{Product: p.Key, Views: p.Value.Left, Sold: p.Value.Right.Value}
	}).ForeachRDD(printTop)
}

func printTop(ctx context.Context, all *rdd.RDD[Trend], at time.Time) error {
	top, err := all.Top(ctx, 5, func(a, b Trend) int {
		return cmp.Or(cmp.Compare(a.Views, b.Views), cmp.Compare(b.Product, a.Product))
	})
	for _, t := range top {
		fmt.Printf("%s\t%s\t%d views\t%d sold\n", at.Format(time.TimeOnly), t.Product, t.Views, t.Sold)
	}
	return err
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() != 3 {
		log.Fatal("usage: clickstream [flags] CLICKS IMPRESSIONS ORDERS")
	}
	var options []dstream.Option
	if *checkpoint != "" {
		options = append(options, dstream.WithCheckpoint(*checkpoint))
	}
	job := dstream.NewContext(time.Second, options...)

	clicks, timedClicks := read(job, "clicks", flag.Arg(0), func(c Click) time.Time { return c.Time })
	_, impressions := read(job, "impressions", flag.Arg(1), func(i Impression) time.Time { return i.Time })
	orders, timedOrders := read(job, "orders", flag.Arg(2), func(o Order) time.Time { return o.Time })
	unique := eventtime.Deduplicate(timedClicks, func(c Click) string { return c.ID }, 10*time.Minute)

	sessions(unique)
	pageSpeeds(unique)
	abandonedCarts(unique)
	campaigns(impressions, timedOrders)
	promotions(orders)
	robots(clicks)
	trends(clicks, orders)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := job.Run(ctx); err != nil {
		log.Fatal(err)
	}
	stats := job.Stats()
	log.Printf("left out: %d late records, and %d that could not be used", stats.Late, stats.Rejected)
}
