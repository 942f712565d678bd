package driver

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/messages"
)

// role names an actor of a node. All nodes speak the same protocol, so these numbers may change with it.
type role int

const (
	noRole role = iota // the message is for the epoch itself
	ownerRole
	trackerRole
	schedulerRole
	generatorRole
	writerRole
	blockManagerRole
	executorRole
	receiverRole // the node's first; the others follow
)

// letter is a message between two nodes, as CBOR.
type letter struct {
	_        struct{} `cbor:",toarray"`
	To, From role
	Kind     uint // an index of kinds
	Body     cbor.RawMessage
}

// kinds has all that one node may send another.
var kinds = []reflect.Type{
	reflect.TypeFor[messages.StartReceiver](), reflect.TypeFor[messages.ReceiverStarted](),
	reflect.TypeFor[messages.RegisterReceiver](), reflect.TypeFor[messages.ReceiverEnded](),
	reflect.TypeFor[messages.StopReceiver](), reflect.TypeFor[messages.ReceiverStopped](),
	reflect.TypeFor[messages.AddBlock](), reflect.TypeFor[messages.BlockAdded](),
	reflect.TypeFor[messages.SealBlocks](), reflect.TypeFor[messages.BlocksSealed](),
	reflect.TypeFor[messages.RunTask](), reflect.TypeFor[messages.TaskFinished](),
	reflect.TypeFor[messages.BuildBatch](), reflect.TypeFor[messages.BatchBuilt](),
	reflect.TypeFor[messages.ClearMetadata](), reflect.TypeFor[messages.MetadataCleared](),
	reflect.TypeFor[messages.EncodeState](), reflect.TypeFor[messages.StateEncoded](),
	reflect.TypeFor[messages.WriteState](), reflect.TypeFor[messages.StateWritten](),
	reflect.TypeFor[messages.ClearCheckpointData](), reflect.TypeFor[messages.CheckpointDataCleared](),
	reflect.TypeFor[messages.RemoveBlocks](), reflect.TypeFor[leave](),
}

// decoding takes any bytes in a string, as a file's name may have them. The mesh bounds the size.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode() // valid options

func encode(plainData any) []byte {
	data, _ := cbor.Marshal(plainData)
	return data
}

// seal returns the letter with message. An error does not travel: it ends the job on the node that
// has it, which then tells the others. So seal returns that instead.
func seal(to, from role, message any) ([]byte, error) {
	kind := slices.Index(kinds, reflect.TypeOf(message))
	if kind < 0 {
		return nil, fmt.Errorf("dstream: a %T cannot be sent to another node", message)
	}
	if failure := reflect.ValueOf(message).FieldByName("Err"); failure.IsValid() && !failure.IsNil() {
		return nil, failure.Interface().(error)
	}
	return encode(letter{To: to, From: from, Kind: uint(kind), Body: encode(message)}), nil
}

func unseal(data []byte) (l letter, message any, err error) {
	if err := decoding.Unmarshal(data, &l); err != nil {
		return l, nil, err
	}
	if l.Kind >= uint(len(kinds)) {
		return l, nil, fmt.Errorf("no message is of kind %d", l.Kind)
	}
	into := reflect.New(kinds[l.Kind])
	err = decoding.Unmarshal(l.Body, into.Interface())
	return l, into.Elem().Interface(), err
}

// malformed is an outage, as something that the job waits for may have been lost.
func malformed(round mesh.Round, from int, err error) error {
	return mesh.Outagef("a malformed message from the node at %s: %w", address(round, from), err)
}
