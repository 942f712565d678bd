package mqtt

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
)

const (
	// pulseInterval is how often the broker is asked for a sign of life.
	pulseInterval = time.Second
	// pulsesInTouch is in how many intervals in a row it must give one. The first may be the start of what has
	// queued in an outage, which needs time to reach the job.
	pulsesInTouch = 2
)

// The lags that the source reports. MQTT does not say how much is queued.
const (
	inTouch    = 0
	outOfTouch = 1
)

// pulse is the client's usual pinger, which also notes that the broker has sent something.
type pulse struct {
	paho.Pinger
	heard atomic.Bool
}

// PacketReceived implements paho.Pinger.
func (p *pulse) PacketReceived() {
	p.heard.Store(true)
	p.Pinger.PacketReceived()
}

// reportLag tells silent publishers from a broker that cannot be heard, until ctx ends or a write fails.
// Otherwise an outage would make the source idle, and the messages that queued in it would come late.
func (c *connection) reportLag(ctx context.Context, setLag func(int64)) error {
	defer setLag(outOfTouch)
	ticks := time.NewTicker(pulseInterval)
	defer ticks.Stop()
	ping := []byte{packets.PINGREQ << 4, 0}
	for inARow := 0; ; {
		if err := c.write(ping); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		}
		inARow = min(inARow+1, pulsesInTouch)
		heard := c.pulse.heard.Swap(false)
		if !heard {
			inARow = 0
		}
		if inARow == pulsesInTouch {
			setLag(inTouch)
		} else {
			setLag(outOfTouch)
		}
	}
}
