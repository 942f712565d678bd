//go:build integration && linux

package main

import (
	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// sendMalformed sends a node of ours what would crash a bare Proto.Actor remote, or have it spawn or stop an actor.
func sendMalformed(f *fleet) {
	f.flags = append(f.flags, "-lease", "1m")
	nodes := f.start(2)
	conn, err := grpc.NewClient("passthrough:///"+nodes[0].AwaitLog(`leader=(\S+) `), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(f.t, err)
	defer conn.Close()
	client := remote.NewRemotingClient(conn)
	_, err = client.ListProcesses(f.t.Context(), &remote.ListProcessesRequest{})
	require.Equal(f.t, codes.Unimplemented, status.Code(err))

	batch := func(kind, target string, e *remote.MessageEnvelope) *remote.RemoteMessage {
		return &remote.RemoteMessage{MessageType: &remote.RemoteMessage_MessageBatch{MessageBatch: &remote.MessageBatch{
			TypeNames: []string{kind}, Targets: []*actor.PID{{Id: target}}, Envelopes: []*remote.MessageEnvelope{e},
		}}}
	}
	const bytesValue = "google.protobuf.BytesValue"
	for _, message := range []*remote.RemoteMessage{
		{},
		{MessageType: &remote.RemoteMessage_ConnectRequest{ConnectRequest: &remote.ConnectRequest{}}},
		batch("no.Such", "millrace", &remote.MessageEnvelope{}),
		batch("actor.Stop", "millrace", &remote.MessageEnvelope{}),
		batch("remote.ActorPidRequest", "activator", &remote.MessageEnvelope{}),
		batch(bytesValue, "millrace", &remote.MessageEnvelope{TypeId: 7, Target: -1, Sender: 9}),
		batch(bytesValue, "millrace", &remote.MessageEnvelope{SerializerId: 9}),
		batch(bytesValue, "millrace", &remote.MessageEnvelope{MessageData: []byte{0xff}}),
		batch(bytesValue, "millrace", &remote.MessageEnvelope{MessageData: []byte("\x0a\x03abc")}),
	} {
		stream, err := client.Receive(f.t.Context())
		require.NoError(f.t, err)
		require.NoError(f.t, stream.Send(message))
		require.NoError(f.t, stream.CloseSend())
		f.catchUp(nodes[0])
	}
	require.NotContains(f.t, nodes[1].Stderr(), "the epoch has ended")
	f.finish(nodes...)
}
