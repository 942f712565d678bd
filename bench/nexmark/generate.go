package nexmark

import (
	"iter"
	"math"
	"math/rand/v2"
)

const (
	// Each round of events is one person, three auctions and 46 bids.
	roundSize        = 50
	auctionsPerRound = 3

	startTime = 1_700_000_000_000
	firstID   = 1000

	activePeople = 1000 // bidders and sellers are among this many of the newest people
	openAuctions = 100  // bids go to this many of the newest auctions
	idLead       = 10   // an event may name one of this many ids that are yet to appear
	hotSpan      = 100  // the hot key moves on after this many new ids

	hotAuctionShare = 0.5
	hotPersonShare  = 0.75
)

var (
	givenNames  = []string{"Ada", "Bo", "Carmen", "Dev", "Elif", "Femi", "Greta", "Hiro", "Ines", "Jonas"}
	familyNames = []string{"Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan", "Willow"}
	cities      = []string{"Boise", "Casper", "Eugene", "Fresno", "Salem", "Spokane", "Tacoma", "Tucson"}
	states      = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	items       = []string{"armchair", "bicycle", "camera", "clock", "guitar", "lamp", "teapot", "telescope"}
)

// Generate returns count events in time order, rate of them to a second of event time; rate must
// be positive. The same seed gives the same events, and a smaller count gives a prefix of them.
func Generate(seed uint64, count, rate int64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		g := generator{random: rand.New(rand.NewPCG(seed, 0)), rate: rate}
		for i := range count {
			if !yield(g.event(i)) {
				return
			}
		}
	}
}

type generator struct {
	random           *rand.Rand
	rate             int64
	people, auctions int64 // how many have appeared
}

func (g *generator) event(i int64) Event {
	time := startTime + i*1000/g.rate
	switch place := i % roundSize; {
	case place == 0:
		return g.person(time)
	case place <= auctionsPerRound:
		return g.auction(time)
	default:
		return g.bid(time)
	}
}

func (g *generator) person(time int64) Person {
	id := firstID + g.people
	g.people++
	name := g.pick(givenNames) + " " + g.pick(familyNames)
	return Person{Time: time, ID: id, Name: name, City: g.pick(cities), State: g.pick(states)}
}

func (g *generator) auction(time int64) Auction {
	id := firstID + g.auctions
	g.auctions++
	// On average an auction lasts as long as it takes for openAuctions newer ones to appear.
	meanLength := openAuctions * roundSize * 1000 / (auctionsPerRound * g.rate)
	initialBid := g.price()
	return Auction{
		Time:       time,
		ID:         id,
		Seller:     g.id(g.people, activePeople, hotPersonShare, 0),
		Category:   10 + g.random.Int64N(5),
		InitialBid: initialBid,
		Reserve:    initialBid + g.price(),
		Expires:    time + 1 + g.random.Int64N(2*meanLength+1),
		Item:       g.pick(items),
	}
}

func (g *generator) bid(time int64) Bid {
	return Bid{
		Time:    time,
		Auction: g.id(g.auctions, openAuctions, hotAuctionShare, 0),
		Bidder:  g.id(g.people, activePeople, hotPersonShare, 1), // not the hot seller
		Price:   g.price(),
	}
}

// id chooses among the issued ids: the hot one with probability hotShare, or else a recent one.
func (g *generator) id(issued, recent int64, hotShare float64, hotOffset int64) int64 {
	if g.random.Float64() < hotShare {
		return firstID + (issued-1)/hotSpan*hotSpan + hotOffset
	}
	recent = min(recent, issued)
	return firstID + issued - recent + g.random.Int64N(recent+idLead)
}

// price is spread evenly over the orders of magnitude from one dollar to a million.
func (g *generator) price() int64 {
	return int64(math.Round(100 * math.Pow(10, 6*g.random.Float64())))
}

func (g *generator) pick(words []string) string { return words[g.random.IntN(len(words))] }
