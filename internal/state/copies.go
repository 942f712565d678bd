package state

import (
	"context"
	"encoding/hex"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/journal"
)

// maxLag is how many bytes of checkpoints may follow the latest copy. A restart has to apply them.
const maxLag = 2 << 20

// copies lets a node restart without loading its state. The store runs ahead of the checkpoint, so now and
// then it keeps a copy of itself as of one, under the mark that the node gives that checkpoint's last file.
// A copy whose mark the checkpoint has was committed, and lacks only what the later files hold.
type copies struct {
	resumed map[partID]partNotes // the partitions that the store was opened with
	later   *journal.Chain       // what they lack

	lag    int64
	latest string // the name of the newest copy; empty if there is none

	committing sync.Mutex
	committed  string // the name of the newest copy whose checkpoint is durable
}

type partID struct {
	Table    uint32
	From, To int
}

// copyNotes is stored with a copy.
type copyNotes struct {
	Version int
	Job     string
	Parts   []partNotes // the spilled ones
}

type partNotes struct {
	ID      partID
	Timing  string
	Agendas int
	Len     int
	Live    int64
}

func (t *Tier) openStore() (err error) {
	offers := map[string]*copies{}
	t.store, t.latest, err = t.Disk.Open(t.Logger, func(name string, notes []byte) bool {
		offers[name] = t.consider(name, notes)
		return offers[name] != nil
	})
	if used := offers[t.latest]; err == nil && used != nil {
		t.resumed, t.later, t.committed = used.resumed, used.later, t.latest
	}
	return err
}

// Resumed reports whether the tables go on from a copy on this node's disk.
func (t *Tier) Resumed() bool { return t.resumed != nil }

// consider returns what a copy offers, or nil if it is of no use.
func (t *Tier) consider(name string, encoded []byte) *copies {
	var notes copyNotes
	mark, err := hex.DecodeString(name)
	if err != nil || t.Chain == nil || cbor.Unmarshal(encoded, &notes) != nil || notes.Version != storeVersion || notes.Job != t.Job {
		return nil
	}
	later, committed := t.Chain.After(string(mark))
	if !committed {
		return nil
	}
	offer, lag := &copies{resumed: map[partID]partNotes{}, later: later}, int64(0)
	for _, part := range notes.Parts {
		spec, kept := t.Tables[part.ID.Table]
		if !kept || !t.owns(part.ID) || part.Agendas > 0 && (spec.Timing == "" || spec.Timing != part.Timing) {
			return nil
		}
		offer.resumed[part.ID] = part
		lag += later.Bytes(part.ID.Table, part.ID.From, part.ID.To)
	}
	if lag > max(t.limit/4, 2*maxLag) { // all that is applied stays in memory
		return nil
	}
	return offer
}

// owns reports whether the key groups are those of a partition of this node.
func (t *Tier) owns(id partID) bool {
	p := keygroup.Partition(id.From, t.Env.Parts())
	from, to := keygroup.Range(p, t.Env.Parts())
	return from == id.From && to == id.To && t.Env.Here(t.Env.Spread(t.Env.Parts())[p])
}

// Checkpointed is called once all tables have been encoded for a checkpoint, to which this node adds so many
// bytes. If it keeps a copy, it returns the mark for that checkpoint's last file.
func (t *Tier) Checkpointed(ctx context.Context, bytes int64) (mark string, err error) {
	t.lag += bytes
	notes := copyNotes{Version: storeVersion, Job: t.Job}
	t.eachPart(func(c *cold) {
		if c.spilled {
			notes.Parts = append(notes.Parts, partNotes{c.id(), c.timing, len(c.agendas), c.holder.Len(), c.out.live})
		}
	})
	if len(notes.Parts) == 0 || t.latest != "" && t.lag <= min(maxLag, t.limit/8) {
		return "", nil
	}
	if err := t.inParallel(ctx, func(c *cold) bool { return c.spilled }, (*cold).flush); err != nil {
		return "", err
	}
	encoded, err := cbor.Marshal(notes)
	if err != nil {
		return "", err
	}
	mark = journal.NewMark()
	t.latest, t.lag = hex.EncodeToString([]byte(mark)), 0
	return mark, t.store.Keep(t.latest, encoded)
}

// Committed says that the checkpoint with a mark is durable, so that the copy before it can go. It may be
// called while a batch runs.
func (t *Tier) Committed(mark string) error {
	t.committing.Lock()
	defer t.committing.Unlock()
	older := t.committed
	t.committed = hex.EncodeToString([]byte(mark))
	if older == "" {
		return nil
	}
	return t.store.Drop(older)
}
