package actors

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/messages"
)

// Source is the input of a [Receiver]. It gathers records into blocks.
type Source interface {
	// Run reads input until ctx ends, and calls wake when blocks are ready to be taken. It returns
	// nil if the input has ended. After an error it is run again, unless the error is permanent.
	Run(ctx context.Context, wake func()) error
	// Take removes the blocks that are ready, and with partial set also those still filling.
	// It returns them with the partitions' status at that moment, and must not block.
	Take(partial bool) ([]SealedBlock, []messages.PartitionStatus)
	// Close refuses all further input. It is called after the last Run, and must not block.
	Close()
}

// SealedBlock is a block on its way from a [Source] to the tracker.
type SealedBlock struct {
	Info  messages.ReceivedBlockInfo // the Receiver fills in the ID
	Block messages.Block
	Done  func(error) // if set, told of the acknowledgement; it must not block
}

// ReceiverConfig configures a [Receiver].
type ReceiverConfig struct {
	Env
	Stream       string
	Source       Source
	BlockManager *actor.PID
	Tracker      *actor.PID
}

// Receiver runs a source, stores its blocks and reports them to the tracker. A source that fails
// is run again after 100 ms, doubling up to 5 s; the blocks that it had cut are kept.
func Receiver(cfg ReceiverConfig) *actor.Props {
	return props("the receiver of "+cfg.Stream, cfg.Env, func(s *shell) func(actor.Context) {
		r := &receiver{shell: s, cfg: cfg, run: rand.Uint64(), unacked: map[uint64]func(error){}}
		r.input, r.stopInput = context.WithCancel(s.Context)
		r.cancelRestart = func() {}
		return r.receive
	})
}

type (
	blocksReady    struct{}
	restartSource  struct{}
	sourceReturned struct{ err error }
)

// receiver numbers blocks and follows each through PutBlock and AddBlock.
//
// Invariant: stored <= sent, and the BlockManager answers in order, so every block up to stored
// has had its AddBlock.
type receiver struct {
	*shell
	cfg ReceiverConfig

	input         context.Context // the source's; it ends at StopReceiver
	stopInput     context.CancelFunc
	cancelRestart func()
	backoff       retry.Backoff
	runSince      time.Time

	started, running, closed bool
	ended                    bool       // the input has ended, and the tracker has yet to hear it
	stopper                  *actor.PID // waits for ReceiverStopped

	run, sent, stored uint64
	unacked           map[uint64]func(error)
	seal              *pendingSeal // a later seal replaces it: the tracker has stopped waiting
}

type pendingSeal struct {
	from  *actor.PID
	after uint64 // the last block that it sealed
	reply messages.BlocksSealed
}

func (r *receiver) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case messages.StartReceiver:
		if !r.started {
			r.started = true
			r.send(r.cfg.Tracker, messages.RegisterReceiver{Stream: r.cfg.Stream})
			r.runSource()
		}
		r.send(ctx.Sender(), messages.ReceiverStarted{})
	case restartSource:
		r.runSource()
	case sourceReturned:
		r.sourceReturned(m.err)
	case blocksReady:
		r.take(false)
	case messages.SealBlocks:
		partitions := r.take(true)
		r.seal = &pendingSeal{ctx.Sender(), r.sent, messages.BlocksSealed{Time: m.Time, Partitions: partitions}}
	case messages.BlockStored:
		if m.Err != nil {
			r.refuse(m.Err)
			return
		}
		r.stored = m.Info.ID.Seq
		r.send(r.cfg.Tracker, messages.AddBlock{Info: m.Info})
	case messages.BlockAdded:
		if m.Err != nil {
			r.refuse(m.Err)
			return
		}
		r.acknowledge(m.ID.Seq, nil)
	case messages.StopReceiver:
		r.stopper = ctx.Sender()
		r.stopInput()
		r.cancelRestart()
		if !r.running {
			r.close()
		}
	}
	r.report()
}

func (r *receiver) runSource() {
	r.cancelRestart()
	if r.closed {
		return
	}
	r.running, r.runSince = true, r.Clock.Now()
	r.background(
		func(context.Context) error { return r.cfg.Source.Run(r.input, func() { r.post(blocksReady{}) }) },
		func(err error) any { return sourceReturned{err} })
}

func (r *receiver) sourceReturned(err error) {
	r.running = false
	switch {
	case retry.IsPermanent(err):
		r.fail(err)
	case r.input.Err() != nil:
		r.close()
	case err == nil:
		r.ended = true
		r.close()
	default:
		now := r.Clock.Now()
		if now.Sub(r.runSince) >= retry.MaxDelay {
			r.backoff.Reset()
		}
		delay := r.backoff.Next()
		r.Logger.Warn("receiver will restart", "stream", r.cfg.Stream, "error", err, "in", delay)
		r.cancelRestart = r.at(now.Add(delay), restartSource{})
	}
}

func (r *receiver) close() {
	if !r.closed {
		r.closed = true
		r.cfg.Source.Close()
		r.take(true)
	}
}

func (r *receiver) take(partial bool) []messages.PartitionStatus {
	blocks, partitions := r.cfg.Source.Take(partial)
	for _, b := range blocks {
		r.sent++
		b.Info.ID = messages.BlockID{Stream: r.cfg.Stream, Run: r.run, Seq: r.sent}
		r.unacked[r.sent] = b.Done
		r.send(r.cfg.BlockManager, messages.PutBlock{Info: b.Info, Block: b.Block})
	}
	return partitions
}

func (r *receiver) acknowledge(seq uint64, err error) {
	if done := r.unacked[seq]; done != nil {
		done(err)
	}
	delete(r.unacked, seq)
}

// refuse fails every block in flight and the job: to go on would leave a gap in the stream.
func (r *receiver) refuse(err error) {
	for seq := range r.unacked {
		r.acknowledge(seq, err)
	}
	r.failf("%s: storing input: %w", r.cfg.Stream, err)
}

// report sends the answers that were waiting for blocks to get through.
func (r *receiver) report() {
	if r.seal != nil && r.stored >= r.seal.after {
		r.send(r.seal.from, r.seal.reply)
		r.seal = nil
	}
	if !r.closed || len(r.unacked) > 0 {
		return
	}
	if r.ended {
		r.ended = false
		r.send(r.cfg.Tracker, messages.ReceiverEnded{})
	}
	r.send(r.stopper, messages.ReceiverStopped{})
	r.stopper = nil
}
