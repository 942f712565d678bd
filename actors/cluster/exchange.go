package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/millrace/millrace/internal/mesh"
)

// Each pair of members has one stream per round, on a connection apart from the actors', so that records
// never hold up a message. Its items are BytesValues. The dialler sends an envelope with no message, and
// the other answers with an empty item once it is in that round. From then on each Swap sends
//
//	| length (uvarint) | data (length) |
//
// each way, cut into items of about pieceSize. A probe's envelope has no round, and is answered at once.
const (
	exchangeMethod = "/millrace.Cluster/Exchange"
	pieceSize      = 512 << 10
	// piecesAhead is how many a node takes before its own Swap wants them. gRPC holds back the rest.
	piecesAhead = 2
	// maxReserve is the most memory that is set aside on the word of a length alone.
	maxReserve = 64 << 20
)

type stream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// peer is another member, for one round.
type peer struct {
	address   string
	claimed   atomic.Bool   // a stream has come in from it
	connected chan struct{} // closed once stream is set
	stream    stream
	pieces    chan []byte

	sending        sync.Mutex
	sent, received uint64 // envelopes
}

func newPeer(address string) *peer {
	return &peer{address: address, connected: make(chan struct{}), pieces: make(chan []byte, piecesAhead)}
}

// call opens a stream that lasts as long as ctx, and returns once the other node has answered.
func call(ctx context.Context, conn *grpc.ClientConn, greeting envelope) (stream, error) {
	s, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, exchangeMethod)
	if err != nil {
		return nil, err
	}
	_ = s.SendMsg(greeting.seal()) // RecvMsg has the reason
	return s, s.RecvMsg(new(wrapperspb.BytesValue))
}

func (n *node) dial(address string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address, n.dialing()...)
}

// probe checks that a node answers at address.
func (n *node) probe(ctx context.Context, address string) error {
	conn, err := n.dial(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err = call(ctx, conn, envelope{})
	return err
}

// dial tries for as long as the round lasts: whether p is dead is for its lease to tell.
func (r *round) dial(p *peer) {
	conn, err := r.node.dial(p.address)
	if err != nil {
		r.lose(p, err)
		return
	}
	defer conn.Close()
	for warned := time.Now(); ; {
		s, err := call(r.ctx, conn, envelope{Round: r.id, From: r.self})
		if err == nil {
			r.read(p, s)
		}
		if !pause(r.ctx, retryDelay) {
			return
		}
		if time.Since(warned) > 2*r.node.cfg.Lease {
			r.node.host.Logger.Warn("the job is waiting for a member that cannot be reached", "member", p.address, "error", err)
			warned = time.Now()
		}
	}
}

// serve takes a stream that another node has dialled.
func (n *node) serve(_ any, s grpc.ServerStream) error {
	var first wrapperspb.BytesValue
	if method, _ := grpc.MethodFromServerStream(s); method != exchangeMethod {
		return status.Error(codes.Unimplemented, "unknown method")
	} else if err := s.RecvMsg(&first); err != nil {
		return err
	}
	greeting, err := unseal(&first)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if greeting.Round == "" {
		return s.SendMsg(new(wrapperspb.BytesValue))
	}
	for {
		r, entered := n.current()
		if r != nil && r.id == greeting.Round {
			return r.accept(greeting.From, s)
		}
		select {
		case <-entered:
		case <-s.Context().Done():
			return s.Context().Err()
		}
	}
}

func (r *round) accept(from int, s stream) error {
	if from <= r.self || from >= len(r.peers) || r.ctx.Err() != nil || r.peers[from].claimed.Swap(true) {
		return status.Error(codes.FailedPrecondition, "the round takes no such stream")
	}
	if err := s.SendMsg(new(wrapperspb.BytesValue)); err != nil {
		r.lose(r.peers[from], err)
		return err
	}
	go r.read(r.peers[from], s) // only our return ends its wait for a piece
	<-r.ctx.Done()
	return nil
}

// read hands on p's pieces until the round ends, and ends it if the stream does.
func (r *round) read(p *peer, s stream) {
	p.stream = s
	close(p.connected)
	for r.ctx.Err() == nil {
		var piece wrapperspb.BytesValue
		if err := s.RecvMsg(&piece); err != nil {
			r.lose(p, err)
			return
		}
		select {
		case p.pieces <- piece.Value:
		case <-r.ctx.Done():
		}
	}
}

func (r *round) lose(p *peer, cause error) {
	r.end(mesh.Outagef("lost the connection to the node at %s: %v", p.address, cause))
}

// Swap implements engine.Exchange.
func (r *round) Swap(ctx context.Context, out [][]byte) ([][]byte, error) {
	r.swapping.Lock()
	defer r.swapping.Unlock()
	if r.torn {
		return nil, errors.New("cluster: an earlier exchange of records was cancelled on this node alone")
	}
	r.torn = true
	sent := make(chan []byte, len(r.peers))
	for i, p := range r.peers {
		if i != r.self {
			r.goroutines.Go(func() {
				if err := p.write(out[i]); err != nil {
					r.lose(p, err)
				}
				sent <- nil
			})
		}
	}
	in := make([][]byte, len(r.peers))
	for i, p := range r.peers {
		if i == r.self {
			continue
		}
		var err error
		if in[i], err = r.gather(ctx, p); err != nil {
			return nil, err
		}
	}
	for range len(r.peers) - 1 {
		if _, err := r.await(ctx, sent); err != nil {
			return nil, err
		}
	}
	r.torn = false
	return in, nil
}

func (p *peer) write(data []byte) error {
	// gRPC copies what it is given, but has to be given the length and the start in one slice.
	start := min(len(data), 4<<10)
	err := p.stream.SendMsg(wrapperspb.Bytes(append(binary.AppendUvarint(nil, uint64(len(data))), data[:start]...)))
	for piece := range slices.Chunk(data[start:], pieceSize) {
		if err == nil {
			err = p.stream.SendMsg(wrapperspb.Bytes(piece))
		}
	}
	return err
}

// gather returns the data that p has written for one Swap.
func (r *round) gather(ctx context.Context, p *peer) ([]byte, error) {
	piece, err := r.await(ctx, p.pieces)
	if err != nil {
		return nil, err
	}
	length, n := binary.Uvarint(piece)
	data := append(make([]byte, 0, min(length, maxReserve)), piece[max(n, 0):]...)
	for uint64(len(data)) < length {
		if piece, err = r.await(ctx, p.pieces); err != nil {
			return nil, err
		}
		data = append(data, piece...)
	}
	if n <= 0 || uint64(len(data)) != length {
		r.lose(p, errors.New("its records do not have the length that it gave"))
		return nil, context.Cause(r.ctx)
	}
	return data, nil
}

func (r *round) await(ctx context.Context, c <-chan []byte) ([]byte, error) {
	select {
	case piece := <-c:
		return piece, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-r.ctx.Done():
		return nil, context.Cause(r.ctx)
	}
}
