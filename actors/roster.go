package actors

import (
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// roster is what the tracker knows of its receivers, in the order they registered.
type roster []*rosterEntry

type rosterEntry struct {
	pid        *actor.PID
	stream     string
	partitions []messages.PartitionStatus // from its latest answer to a seal
	sealing    bool                       // it has not answered the latest seal
	ended      bool
	stopped    bool
}

func (r *roster) register(pid *actor.PID, stream string) {
	if pid != nil && r.find(pid) == nil {
		unknown := []messages.PartitionStatus{{Stream: stream, Lag: 1}}
		*r = append(*r, &rosterEntry{pid: pid, stream: stream, partitions: unknown})
	}
}

// find returns nil for a stranger.
func (r roster) find(pid *actor.PID) *rosterEntry {
	for _, e := range r {
		if pid != nil && e.pid.Equal(pid) {
			return e
		}
	}
	return nil
}

func (r roster) sealed() bool {
	return !slices.ContainsFunc(r, func(e *rosterEntry) bool { return e.sealing && !e.ended })
}

func (r roster) stopped() bool {
	return !slices.ContainsFunc(r, func(e *rosterEntry) bool { return !e.stopped })
}

// ended returns the streams all of whose receivers have ended, sorted.
func (r roster) ended() []string {
	ended := map[string]bool{}
	for _, e := range r {
		all, seen := ended[e.stream]
		ended[e.stream] = e.ended && (all || !seen)
	}
	maps.DeleteFunc(ended, func(_ string, all bool) bool { return !all })
	return slices.Sorted(maps.Keys(ended))
}

// partitions returns the status of all partitions. A receiver that is late with its seal may
// hold records, so none of its partitions counts as caught up.
func (r roster) partitions() (all []messages.PartitionStatus) {
	for _, e := range r {
		if e.ended {
			continue
		}
		if e.sealing && len(e.partitions) == 0 {
			all = append(all, messages.PartitionStatus{Stream: e.stream, Lag: 1})
		}
		for _, p := range e.partitions {
			if e.sealing {
				p.Lag = max(p.Lag, 1)
			}
			all = append(all, p)
		}
	}
	return all
}
