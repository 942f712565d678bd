package journal

import (
	"math"

	"github.com/fxamacker/cbor/v2"

	"github.com/millrace/millrace/messages"
)

// The structs in this file are the stored format: never change or reuse a key.

// decoding accepts whatever we can write: names from outside need not be UTF-8, and only the
// frame limits how many elements there are.
var decoding = func() cbor.DecMode {
	mode, err := cbor.DecOptions{
		UTF8:             cbor.UTF8DecodeInvalid,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
	}.DecMode()
	if err != nil {
		panic(err) // the options are constant
	}
	return mode
}()

func (b *builder) addCBOR(value any) error {
	payload, err := cbor.Marshal(value)
	if err != nil {
		return err
	}
	return b.addFrame(payload)
}

// record is the content of a segment: events, a manifest, or a manifest with all the events that it needs.
type record struct {
	Number   uint64          `cbor:"1,keyasint"`
	Epoch    int64           `cbor:"2,keyasint"`
	Writer   []byte          `cbor:"3,keyasint"`
	Events   []storedEvent   `cbor:"4,keyasint,omitempty"`
	Manifest *storedManifest `cbor:"5,keyasint,omitempty"`
}

// storedEvent had a key 3 in version 1, which recovery never read.
type storedEvent struct {
	Added     *storedBlock `cbor:"1,keyasint,omitempty"`
	Allocated *storedBatch `cbor:"2,keyasint,omitempty"`
}

type storedBlock struct {
	Stream  string      `cbor:"1,keyasint,omitempty"`
	Run     uint64      `cbor:"2,keyasint,omitempty"`
	Seq     uint64      `cbor:"3,keyasint,omitempty"`
	Records int64       `cbor:"4,keyasint,omitempty"`
	Bytes   int64       `cbor:"5,keyasint,omitempty"`
	Node    int         `cbor:"6,keyasint,omitempty"`
	File    string      `cbor:"7,keyasint,omitempty"`
	Offset  int64       `cbor:"8,keyasint,omitempty"`
	Length  int64       `cbor:"9,keyasint,omitempty"`
	Span    *storedSpan `cbor:"10,keyasint,omitzero"`
}

type storedSpan struct {
	Partition string `cbor:"1,keyasint"`
	From      []byte `cbor:"2,keyasint"`
	To        []byte `cbor:"3,keyasint"`
}

type storedBatch struct {
	Time       int64             `cbor:"1,keyasint"`
	Order      []uint64          `cbor:"2,keyasint,omitempty"` // indexes into the waiting blocks followed by Inline
	Inline     []storedBlock     `cbor:"3,keyasint,omitempty"`
	Partitions []storedPartition `cbor:"4,keyasint,omitempty"`
	Ended      []string          `cbor:"5,keyasint,omitempty"`
	Final      bool              `cbor:"6,keyasint,omitempty"`
	Nodes      int               `cbor:"7,keyasint,omitempty"`
	Workers    int               `cbor:"8,keyasint,omitempty"`
	Absent     int64             `cbor:"9,keyasint,omitempty"`
	Backlog    bool              `cbor:"10,keyasint,omitempty"`
	Shift      int64             `cbor:"11,keyasint,omitempty"`
	Holds      bool              `cbor:"12,keyasint,omitempty"` // it takes none of the waiting blocks
}

type storedPartition struct {
	Stream    string `cbor:"1,keyasint,omitempty"`
	Partition string `cbor:"2,keyasint,omitempty"`
	Lag       int64  `cbor:"3,keyasint,omitempty"`
}

type storedManifest struct {
	Job        string           `cbor:"1,keyasint"`
	Interval   int64            `cbor:"2,keyasint"`
	Zero       int64            `cbor:"3,keyasint"`
	Time       int64            `cbor:"4,keyasint"`
	Operators  []storedOperator `cbor:"5,keyasint,omitempty"`
	NextTable  uint32           `cbor:"6,keyasint,omitempty"`
	Files      []storedFile     `cbor:"7,keyasint,omitempty"`
	From       uint64           `cbor:"8,keyasint"`            // the oldest segment that recovery needs
	Claims     []uint64         `cbor:"9,keyasint,omitempty"`  // the claim segments that are kept
	Torn       []storedTear     `cbor:"10,keyasint,omitempty"` // the cut segments that version 1 dropped
	Shift      int64            `cbor:"11,keyasint,omitempty"`
	Absent     int64            `cbor:"12,keyasint,omitempty"`
	Live       int64            `cbor:"15,keyasint,omitempty"` // about how many bytes of the files are still needed
	Saved      int64            `cbor:"20,keyasint,omitempty"`
	Ancestors  []storedAncestor `cbor:"21,keyasint,omitempty"`
	Rewinds    bool             `cbor:"22,keyasint,omitempty"`
	SkipsUntil int64            `cbor:"30,keyasint,omitempty"`
}

type storedAncestor struct {
	Job    string `cbor:"1,keyasint"`
	Logged int64  `cbor:"2,keyasint"`
}

type storedTear struct {
	Segment uint64 `cbor:"1,keyasint"`
	Bytes   int64  `cbor:"2,keyasint"`
}

type storedOperator struct {
	Name      string        `cbor:"1,keyasint,omitempty"`
	Kind      string        `cbor:"2,keyasint,omitempty"`
	Settings  string        `cbor:"3,keyasint,omitempty"`
	Tables    []storedTable `cbor:"4,keyasint,omitempty"`
	Output    string        `cbor:"5,keyasint,omitempty"`
	Requested *Move         `cbor:"6,keyasint,omitzero"`
	Moved     *Move         `cbor:"7,keyasint,omitzero"`
}

type storedTable struct {
	ID    uint32 `cbor:"1,keyasint,omitempty"`
	Name  string `cbor:"2,keyasint,omitempty"`
	Key   string `cbor:"3,keyasint,omitempty"`
	Value string `cbor:"4,keyasint,omitempty"`
}

type storedFile struct {
	Name  string `cbor:"1,keyasint"`
	Bytes int64  `cbor:"2,keyasint"`
	Base  bool   `cbor:"3,keyasint,omitempty"`
	Level int    `cbor:"4,keyasint,omitempty"`
	Marks string `cbor:"5,keyasint,omitempty"`
}

type storedSection struct {
	Table     uint32  `cbor:"1,keyasint,omitempty"`
	FromGroup int     `cbor:"2,keyasint,omitempty"`
	ToGroup   int     `cbor:"3,keyasint,omitempty"`
	Length    *uint32 `cbor:"4,keyasint,omitzero"` // of its payload; nil in version 1
}

func convert[From, To any](values []From, f func(From) To) []To {
	if len(values) == 0 {
		return nil
	}
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = f(value)
	}
	return converted
}

func storeBlock(b messages.ReceivedBlockInfo) storedBlock {
	stored := storedBlock{
		Stream: b.ID.Stream, Run: b.ID.Run, Seq: b.ID.Seq,
		Records: b.Records, Bytes: b.Bytes, Node: b.Node,
		File: b.Location.File, Offset: b.Location.Offset, Length: b.Location.Length,
	}
	if b.Span != nil {
		stored.Span = &storedSpan{Partition: b.Span.Partition, From: b.Span.From, To: b.Span.To}
	}
	return stored
}

func (b storedBlock) id() messages.BlockID {
	return messages.BlockID{Stream: b.Stream, Run: b.Run, Seq: b.Seq}
}

func (b storedBlock) load() messages.ReceivedBlockInfo {
	info := messages.ReceivedBlockInfo{
		ID: b.id(), Records: b.Records, Bytes: b.Bytes, Node: b.Node,
		Location: messages.Location{File: b.File, Offset: b.Offset, Length: b.Length},
	}
	if b.Span != nil {
		info.Span = &messages.Span{Partition: b.Span.Partition, From: b.Span.From, To: b.Span.To}
	}
	return info
}

func storePartition(p messages.PartitionStatus) storedPartition {
	return storedPartition{Stream: p.Stream, Partition: p.Partition, Lag: p.Lag}
}

func (p storedPartition) load() messages.PartitionStatus {
	return messages.PartitionStatus{Stream: p.Stream, Partition: p.Partition, Lag: p.Lag}
}

func (b *storedBatch) load(blocks []storedBlock) messages.Batch {
	return messages.Batch{
		Time:       messages.Time(b.Time),
		Blocks:     convert(blocks, storedBlock.load),
		Partitions: convert(b.Partitions, storedPartition.load),
		Ended:      b.Ended,
		Final:      b.Final,
		Layout:     messages.Layout{Nodes: b.Nodes, Workers: b.Workers},
		Absent:     messages.Time(b.Absent),
		Backlog:    b.Backlog,
		Shift:      messages.Time(b.Shift),
	}
}

func storeOperator(o Operator) storedOperator {
	tables := convert(o.Tables, func(t Table) storedTable { return storedTable(t) })
	return storedOperator{Name: o.Name, Kind: o.Kind, Settings: o.Settings, Tables: tables, Output: o.Output, Requested: o.Requested, Moved: o.Moved}
}

func (o storedOperator) load() Operator {
	tables := convert(o.Tables, func(t storedTable) Table { return Table(t) })
	return Operator{Name: o.Name, Kind: o.Kind, Settings: o.Settings, Tables: tables, Output: o.Output, Requested: o.Requested, Moved: o.Moved}
}

func (m *storedManifest) load() *Manifest {
	return &Manifest{
		Job:        m.Job,
		Interval:   messages.Time(m.Interval),
		Zero:       messages.Time(m.Zero),
		Time:       messages.Time(m.Time),
		Shift:      messages.Time(m.Shift),
		Absent:     messages.Time(m.Absent),
		Operators:  convert(m.Operators, storedOperator.load),
		NextTable:  m.NextTable,
		Files:      convert(m.Files, func(f storedFile) StateFile { return StateFile(f) }),
		Saved:      messages.Time(m.Saved),
		Ancestors:  convert(m.Ancestors, func(a storedAncestor) Ancestor { return Ancestor{a.Job, messages.Time(a.Logged)} }),
		Rewinds:    m.Rewinds,
		SkipsUntil: messages.Time(m.SkipsUntil),
	}
}
