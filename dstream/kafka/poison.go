package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/retry"
)

// Locate implements [dstream.Locator].
func (s *source) Locate(_ context.Context, _ span, _ int, r Record) string {
	return fmt.Sprintf("offset %d of partition %s-%d", r.Offset, r.Topic, r.Partition)
}

// CheckRows implements [dstream.RowChecker]. It refuses the records that are too large, and those that TopicOf sends
// to no topic. A broker's limit holds after compression, so each large record is tried in a transaction that is aborted.
func (s *sink) CheckRows(ctx context.Context, c dstream.Commit, rows []Record) (map[int]error, error) {
	refused, limits := map[int]error{}, map[string]int{}
	for i := range rows {
		topic := s.cfg.Topic
		err := fault.Catch("TopicOf", func() error {
			topics, err := s.route(ctx, rows[i:i+1])
			if topics != nil {
				topic = topics[0]
			}
			return err
		})
		if errors.As(err, new(*fault.Panic)) || retry.IsPermanent(err) {
			refused[i] = err
			continue
		}
		if err != nil {
			return nil, report(err)
		}
		if limits[topic] == 0 {
			limits[topic] = s.sizeLimit(ctx, topic)
		}
		if wireBytes(rows[i].outgoing(topic))+batchOverhead <= limits[topic] {
			continue
		}
		err = s.rehearse(ctx, &rows[i], topic)
		if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
			refused[i], err = recordError{topic, len(rows[i].Key) + len(rows[i].Value), err}, nil
		}
		if err == nil {
			_, err = s.Recover(ctx, c)
		}
		if err != nil {
			return nil, report(err)
		}
	}
	return refused, nil
}

// sizeLimit returns the size up to which a record needs no trial.
func (s *sink) sizeLimit(ctx context.Context, topic string) int {
	setting, _ := topicSetting(ctx, s.producer, topic, "max.message.bytes") // the job may lack the right to read it
	limit, _ := strconv.Atoi(setting)
	return min(s.clientLimit(), cmp.Or(limit, s.flightBytes/2))
}

// rehearse sends a record that is never committed, and drops the producer.
func (s *sink) rehearse(ctx context.Context, row *Record, topic string) error {
	defer s.drop()
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.close)()
	if err := s.producer.BeginTransaction(); err != nil {
		return err
	}
	defer s.abort(ctx)
	return s.producer.ProduceSync(ctx, row.outgoing(topic)).FirstErr()
}
