package cluster

import (
	"context"
	"slices"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Left to itself, Proto.Actor remote lets a peer spawn, message and stop any actor, and panics on an
// unknown type, a bad index, or either of its unary methods.

func refuseCall(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
	return nil, status.Error(codes.Unimplemented, "unknown method")
}

func guardStream(server any, s grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = status.Errorf(codes.InvalidArgument, "malformed message: %v", failure)
		}
	}()
	return handle(server, guardedStream{s})
}

// guardedStream drops everything but envelopes for the inbox.
type guardedStream struct{ grpc.ServerStream }

func (s guardedStream) RecvMsg(into any) error {
	err := s.ServerStream.RecvMsg(into)
	if message, ok := into.(*remote.RemoteMessage); ok && err == nil && message.GetMessageBatch() != nil {
		batch := message.GetMessageBatch()
		batch.Envelopes = slices.DeleteFunc(batch.Envelopes, func(e *remote.MessageEnvelope) bool { return !admissible(batch, e) })
	}
	return err
}

var envelopeType = string(proto.MessageName(new(wrapperspb.BytesValue)))

func admissible(batch *remote.MessageBatch, e *remote.MessageEnvelope) bool {
	if uint(e.TypeId) >= uint(len(batch.TypeNames)) || uint(e.Target) >= uint(len(batch.Targets)) {
		return false
	}
	target := batch.Targets[e.Target]
	// Under any other address Proto.Actor would forward it, to wherever the sender says.
	target.Address = "nonhost"
	return batch.TypeNames[e.TypeId] == envelopeType && target.Id == inboxName && e.SerializerId == 0 && e.Sender == 0
}
