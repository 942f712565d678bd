package mqtt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

// ErrExpired says that the broker has lost the job's session, and with it any messages that were queued.
var ErrExpired = errors.New("the session is gone")

// session is what the broker said of the job's session when it accepted a connection. The numbers are stored.
type session uint8

const (
	noSession session = 0 // the event is a message
	resumed   session = 1
	created   session = 2
)

// watchSession adds the output that reports a lost session. To a process that has just started, one looks
// like the job's first connection. So each connection is logged, and state remembers that there has been one.
func watchSession(events *dstream.DStream[event], name string, cfg SourceConfig) {
	type news = dstream.Pair[string, session]
	connections := dstream.FlatMapAppend(events, func(dst []news, e event) []news {
		if e.Session == noSession {
			return dst
		}
		return append(dst, dstream.KV(cfg.ClientID, e.Session))
	}).Named(name + " connections")

	losses, _ := dstream.MapWithState(connections, func(client string, found session, connected *dstream.State[bool]) (string, bool) {
		before, _ := connected.Get()
		connected.Update(true)
		return client, before && found == created
	})

	losses.Named(name + " session").ForeachRDD(func(ctx context.Context, r *rdd.RDD[string], _ time.Time) error {
		lost, err := r.Collect(ctx)
		if err != nil || len(lost) == 0 {
			return err
		}
		if cfg.SkipExpired {
			cfg.Logger.Warn("going on past a gap in the input", "gap", ErrExpired, "client", cfg.ClientID)
			return nil
		}
		return fmt.Errorf("mqtt: %w: the broker has lost that of client %q, with any messages in it; have it store sessions "+
			"for longer, and to go on without those messages, set SkipExpired", ErrExpired, cfg.ClientID)
	}).Named(name + " session check")
}
