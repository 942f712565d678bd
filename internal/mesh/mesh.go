// Package mesh is what a job asks of a cluster: who its nodes are, and a way to reach them. It holds
// only the interfaces, so that a program that runs in one process links no etcd and no gRPC. Package
// actors/cluster implements them, and package driver calls them.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/millrace/millrace/internal/engine"
)

// Cluster is where a job finds its other nodes.
type Cluster interface {
	// Open starts to listen. The node joins at its first call of Next.
	Open(host Host) (Node, error)
}

// Host is the job that opens a node.
type Host struct {
	Workers int
	// Graph describes the program, line by line. All members must have the same.
	Graph  []string
	Logger *slog.Logger
	// Stopping ends when the job is asked to stop. A node that is no member then gives up joining.
	Stopping context.Context
	// Retire has the job stop cleanly on all members, for a later generation of the program. It does not block.
	Retire func()
	// DryRun returns why this program could not take the checkpoint over.
	DryRun func(context.Context) error
}

// Node is one process's part in a cluster. Use it from one goroutine.
type Node interface {
	// Next closes the previous round, and returns the next once all its members are connected.
	// The error is a [*Dismissal], ctx's cause, or why the node cannot be a member.
	Next(ctx context.Context) (Round, error)
	// Close leaves the cluster and stops listening.
	Close()
}

// Round is one list of members, connected to each other. A job runs one epoch in it.
type Round interface {
	engine.Exchange
	// Members returns the nodes' addresses, the leader first, and Workers the fewest that any has.
	Members() []string
	Workers() int
	// Context ends, with a cause that [IsOutage], when the round cannot go on.
	Context() context.Context
	// Newcomer ends when another node is waiting for the next round.
	Newcomer() context.Context
	// Confirm returns an outage unless this node was still a member at some moment during the call.
	Confirm(ctx context.Context) error
	// Listen sets the function that gets what the others Send, one at a time. It must not block.
	Listen(func(from int, message []byte))
	// Send never blocks. Messages to a node arrive in order, or else the round ends.
	Send(to int, message []byte)
	// Conclude ends the round for all, and dismisses the given nodes. It has no effect if this node
	// has ceased to be a member, since what it concluded may then stem from that.
	Conclude(ctx context.Context, dismiss []int, verdict string)
}

// Dismissal says that the job has ended on this node.
type Dismissal struct {
	Verdict string // as given to Conclude: the failure, if there was one
}

func (*Dismissal) Error() string { return "the node was dismissed" }

// errOutage marks the loss of a node, a connection or a lease: what a new round can mend.
var errOutage = errors.New("outage")

type outage struct{ error }

func (o outage) Unwrap() []error { return []error{o.error, errOutage} }

// Outagef is fmt.Errorf for an outage.
func Outagef(format string, args ...any) error { return outage{fmt.Errorf(format, args...)} }

// IsOutage reports whether err, or an error in it, is an outage.
func IsOutage(err error) bool { return errors.Is(err, errOutage) }
