package event

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/state"
)

// queued is the records of one key that wait at one input of a Process.
type queued struct {
	key     int // in the table of waiting records; -1 if it has none
	records state.Items
	done    int
}

// wakeWaiting touches the keys that have a record up to a time.
func (p *processPart) wakeWaiting(upTo int64) {
	for _, w := range p.waiting {
		w.eachDue(upTo, func(i int) {
			key, _ := p.keys.Insert(w.Key(i))
			p.keys.Touch(key)
		})
	}
}

// replay calls the user's functions for the current key's waiting records up to a time, and for the event
// timers between them. At one time the first input goes before the second, and both go before timers.
func (p *processPart) replay(upTo int64) {
	var inputs [2]queued
	for input, w := range p.waiting {
		inputs[input].key = w.Find(p.call.key)
		if inputs[input].key >= 0 {
			inputs[input].records = w.Items(inputs[input].key)
		}
	}
	for {
		input, at := -1, int64(0)
		for n, q := range inputs {
			if q.done < q.records.Len() && (input < 0 || q.records.At(q.done) < at) {
				input, at = n, q.records.At(q.done)
			}
		}
		if input < 0 || at > upTo {
			break
		}
		p.fire(false, at-1)
		p.expire(at - 1)
		q := &inputs[input]
		p.reached = at
		p.callForWaiting(input, at, q.records.Value(q.done))
		q.done++
	}
	for input, w := range p.waiting {
		if q := inputs[input]; q.done > 0 {
			w.release(q.key, q.done)
		}
	}
}

// callForWaiting is callFor with the operator's policy, for a record that has waited.
func (p *processPart) callForWaiting(input int, at int64, record raw.Ref) {
	if !p.tolerating() {
		p.callFor(input, at, record)
		return
	}
	reason, panicked := p.call.out.Try(func() { p.callFor(input, at, record) })
	if panicked {
		p.pairs[input].setAside(p.call.out, input, p.call.key, record, "", reason)
	}
}
