package service

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// answerLog stores each partition's answers in the checkpoint, until their batch has committed.
type answerLog struct {
	*graph.Context
	record, answer *raw.Type
	records        *codec.Coder // nil unless equal records have equal encodings
	answers        *codec.Coder
	recalled       *atomic.Int64

	outside graph.Outside
	durable chan graph.Time // holds the latest commit whose files have yet to go
}

func newAnswerLog(c *graph.Context, record, answer *raw.Type) (l *answerLog, err error) {
	l = &answerLog{Context: c, record: record, answer: answer, recalled: c.Counters.Counter("answers_replayed"), durable: make(chan graph.Time, 1)}
	if coder, err := codec.Of(record); err == nil && !strings.Contains(coder.Schema(), "map[") {
		l.records = coder
	}
	l.answers, err = codec.Of(answer)
	return l, err
}

func (l *answerLog) open(outside graph.Outside) {
	l.outside = outside
	outside.Go(func() {
		for {
			select {
			case t := <-l.durable:
				outside.Answers.Forget(outside.Lifetime, t)
			case <-outside.Lifetime.Done():
				return
			}
		}
	})
}

func (l *answerLog) committed(t graph.Time) {
	select {
	case <-l.durable:
	default:
	}
	l.durable <- t
}

// recall returns the logged answers to the records of partition p of a batch. If there are none, it logs
// those of ask.
func (l *answerLog) recall(ctx context.Context, t graph.Time, p int, records raw.Slice, ask func() (raw.Slice, error)) (raw.Slice, error) {
	questions := l.describe(p, records)
	if t <= l.outside.Plan.Logged() {
		answers, err := l.read(ctx, t, questions)
		if err != nil || answers.Len > 0 {
			return answers, err
		}
	}
	answers, err := ask()
	if err != nil {
		return answers, err
	}
	encoded, err := l.answers.Append(codec.AppendArrayHead(nil, answers.Len), l.answer.Column(answers, 0))
	if err != nil {
		return answers, l.Op.Errorf("logging its answers: %w", err)
	}
	first, err := l.outside.Answers.Write(ctx, t, questions, encoded)
	if err != nil {
		return answers, l.Op.Errorf("logging its answers: %w", err)
	}
	if first {
		return answers, nil
	}
	answers, err = l.read(ctx, t, questions)
	if err == nil && answers.Len == 0 {
		err = l.Op.Errorf("another process has logged and committed this batch's answers, so it has taken the job over")
	}
	return answers, err
}

// describe returns what identifies the questions, so that a changed program does not take the answers to
// other records for its own.
func (l *answerLog) describe(p int, records raw.Slice) []byte {
	description := fmt.Appendf(nil, "%q %d %d\n", l.outside.Plan.OutputName(l.Op.Name), p, records.Len)
	if l.records != nil {
		description, _ = l.records.Append(description, l.record.Column(records, 0)) // it fails alike in a replay
	}
	return description
}

func (l *answerLog) read(ctx context.Context, t graph.Time, questions []byte) (answers raw.Slice, err error) {
	encoded, err := l.outside.Answers.Read(ctx, t, questions)
	if err == nil && encoded != nil {
		answers, err = l.answers.DecodeArray(encoded)
	}
	if err != nil {
		return answers, l.Op.Errorf("reading its logged answers: %w", err)
	}
	l.recalled.Add(int64(answers.Len))
	return answers, nil
}
