package nexmark

import (
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"strconv"
)

// The mean sizes of events, which padding brings them up to. A number counts as 8 bytes, and a bid's
// channel and URL come on top.
const (
	personSize  = 200
	auctionSize = 500
	bidSize     = 100

	channels     = 10_000
	sideInputIDs = 10_000
)

var hotChannels = []string{"Google", "Facebook", "Baidu", "Apple"}

// Full gives events the other fields that Nexmark has: free text, padding, and a bid's channel and URL.
// README.md shows their lines.
func Full(seed uint64, events iter.Seq[Event]) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		w := newWriter(seed)
		for event := range events {
			if !yield(fullEvent{event, w.fields(event)}) {
				return
			}
		}
	}
}

// fullEvent is an event with more fields, which each begin with a comma.
type fullEvent struct {
	Event
	more string
}

func (e fullEvent) appendLine(line []byte) []byte {
	line = e.Event.appendLine(line)
	return append(append(line[:len(line)-1], e.more...), '\n')
}

// writer makes up text.
type writer struct {
	random  *rand.Rand
	letters string   // from which all text is cut
	urls    []string // by channel, the hot ones last
}

func newWriter(seed uint64) *writer {
	w := &writer{random: rand.New(rand.NewPCG(seed, 1))}
	letters := make([]byte, 1<<20)
	for i := range letters {
		letters[i] = byte('a' + w.random.IntN(26))
	}
	w.letters = string(letters)
	for channel := range channels + len(hotChannels) {
		url := fmt.Sprintf("https://www.example.com/%s/%s/%s/item.htm?query=1", w.text(3, 5), w.text(3, 5), w.text(3, 5))
		if channel < channels && w.random.IntN(10) > 0 {
			url += fmt.Sprint("&channel_id=", w.random.Int32())
		}
		w.urls = append(w.urls, url)
	}
	return w
}

func (w *writer) text(least, most int) string {
	return w.letters[w.random.IntN(len(w.letters)-most):][:least+w.random.IntN(most-least+1)]
}

// padding returns a text of about n bytes, give or take a fifth.
func (w *writer) padding(n int) string { return w.text(n-n/5, n+n/5) }

func (w *writer) fields(event Event) string {
	switch e := event.(type) {
	case Person:
		group := func() int { return w.random.IntN(10_000) }
		email, card := w.text(3, 7)+"@"+w.text(3, 5)+".com", fmt.Sprintf("%04d %04d %04d %04d", group(), group(), group(), group())
		return "," + email + "," + card + "," + w.padding(personSize-8-len(e.Name+e.City+e.State+email+card))
	case Auction:
		description := w.text(3, 100)
		return "," + description + "," + w.padding(auctionSize-6*8-len(e.Item+description))
	}
	channel := w.random.IntN(channels)
	name := "channel-" + strconv.Itoa(channel)
	if w.random.IntN(2) == 0 {
		hot := w.random.IntN(len(hotChannels))
		channel, name = channels+hot, hotChannels[hot]
	}
	return "," + name + "," + w.urls[channel] + "," + w.padding(bidSize-4*8)
}

// WriteSideInput writes the table that query 13 joins bids to, as lines of key,value.
func WriteSideInput(w io.Writer) error {
	var lines []byte
	for key := range sideInputIDs {
		lines = fmt.Appendf(lines, "%d,value-%d\n", key, key)
	}
	_, err := w.Write(lines)
	return err
}
