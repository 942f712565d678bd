package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
)

// ledger is a compacted topic with one partition. It is a topic, and not a consumer group's offsets
// or the transactional id's state, because brokers expire those after a week without use.
//
// A record's key is the sink's Topic (or else the ledger's name), a slash and the output's name. Its value is JSON, with the
// batch time in Unix milliseconds:
//
//	{"version":1,"job":"5f0c…","time":1700000000000,"epoch":3}
//
// The last record of a key that is committed, or belongs to no transaction, holds. A tombstone says
// that there is no commit.
type ledger struct {
	client *kgo.Client
	partition
}

const (
	ledgerVersion = 1
	ledgerSuffix  = "-millrace-ledger"
)

type ledgerEntry struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	Time    int64  `json:"time"`
	Epoch   int64  `json:"epoch"`
}

func ledgerRecord(topic, key string, c dstream.Commit) *kgo.Record {
	value, _ := json.Marshal(ledgerEntry{ledgerVersion, c.Job, c.Time.UnixMilli(), c.Epoch}) // cannot fail
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: value}
}

const ledgerRemedy = "create it with one partition and cleanup.policy=compact"

// openLedger creates the topic if need be, with at least so many replicas, and checks that it will keep
// what it is given.
func openLedger(ctx context.Context, client *kgo.Client, name string, replicas int) (ledger, error) {
	topics, err := describe(ctx, client, name)
	if errors.Is(err, errNoTopic) {
		if err := createLedger(ctx, client, name, replicas); err != nil {
			return ledger{}, fmt.Errorf("creating the ledger, topic %q: %w; %s", name, err, ledgerRemedy)
		}
		topics, err = expect(ctx, client, name)
	}
	if err != nil {
		return ledger{}, err
	}
	if n := len(topics[0].leaders); n != 1 {
		return ledger{}, permanentf("the ledger, topic %q, has %d partitions; %s", name, n, ledgerRemedy)
	}
	if t := topics[0]; t.leaders[0] == noLeader && t.replicas < replicas {
		return ledger{}, fmt.Errorf("the ledger, topic %q, has no leader; it has %d replicas and its output has %d, "+
			"so add some with kafka-reassign-partitions", name, t.replicas, replicas)
	}
	policy, err := topicSetting(ctx, client, name, "cleanup.policy")
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		// Not worth a permission of its own: the job also notices a commit that has expired.
	case err != nil:
		return ledger{}, fmt.Errorf("reading the settings of the ledger, topic %q: %w", name, err)
	case policy != "compact":
		return ledger{}, permanentf("the ledger, topic %q, has cleanup.policy=%s, so commits would expire; set it to compact", name, policy)
	}
	return ledger{client, topics[0].partition(0)}, nil
}

// createLedger does not leave the number of replicas to the brokers, whose default is one.
func createLedger(ctx context.Context, client *kgo.Client, name string, replicas int) error {
	const usualReplicas = 3
	cluster, err := metadata(ctx, client, askAbout(name))
	if err != nil {
		return err
	}
	replicas = max(replicas, min(usualReplicas, len(cluster.Brokers)))
	_, err = kadm.NewClient(client).CreateTopic(ctx, 1, int16(replicas), map[string]*string{"cleanup.policy": new("compact")}, name)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}

func topicSetting(ctx context.Context, client *kgo.Client, topic, key string) (string, error) {
	all, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return "", err
	}
	settings, err := all.On(topic, nil)
	for _, setting := range settings.Configs {
		if setting.Key == key {
			return setting.MaybeValue(), nil
		}
	}
	return "", errors.Join(err, settings.Err, fmt.Errorf("the reply has no %s", key))
}

// last returns the last commit under key, or the zero Commit. It searches ever longer tails of the log.
func (l ledger) last(ctx context.Context, key string) (dstream.Commit, error) {
	start, end, err := l.bounds(ctx, l.client)
	if err != nil {
		return dstream.Commit{}, err
	}
	for tail := int64(64); ; tail *= 16 {
		search := ledgerSearch{key: key, open: map[int64]ledgerValue{}}
		from := max(start, end-tail)
		if err := newFetcher(l.client, uncommitted).scan(ctx, l.partition, from, end, search.visit); err != nil {
			return dstream.Commit{}, err
		}
		if search.last != nil || from == start {
			return l.parse(search.last)
		}
	}
}

func (l ledger) parse(v *ledgerValue) (dstream.Commit, error) {
	if v == nil || v.data == nil {
		return dstream.Commit{}, nil
	}
	var entry ledgerEntry
	err := json.Unmarshal(v.data, &entry)
	switch {
	case entry.Version > ledgerVersion:
		return dstream.Commit{}, permanentf("%w: offset %d of the ledger, topic %q, has version %d, and this release reads %d",
			dstream.ErrNewerFormat, v.offset, l.topic, entry.Version, ledgerVersion)
	case err != nil || entry.Version < 1 || entry.Job == "":
		return dstream.Commit{}, permanentf("offset %d of the ledger, topic %q, holds %.80q, which is no commit; "+
			"give the ledger a topic of its own", v.offset, l.topic, v.data)
	}
	return dstream.Commit{Job: entry.Job, Time: time.UnixMilli(entry.Time), Epoch: entry.Epoch}, nil
}

type ledgerValue struct {
	offset int64
	data   []byte
}

// ledgerSearch finds a key's last committed value by matching records to the markers that end their
// transactions. Reading at read_committed would stop at any open transaction, such as one that a
// crash left to another output, which cannot recover until this one has.
type ledgerSearch struct {
	key  string
	open map[int64]ledgerValue // by producer id
	last *ledgerValue
}

// commitMarker is the key of the control record that commits: version 0 and type 1, as two int16.
var commitMarker = []byte{0, 0, 0, 1}

func (s *ledgerSearch) visit(records []*kgo.Record) {
	for _, r := range records {
		switch {
		case r.Attrs.IsControl():
			if v, ok := s.open[r.ProducerID]; ok && bytes.Equal(r.Key, commitMarker) {
				s.last = &v
			}
			delete(s.open, r.ProducerID)
		case string(r.Key) != s.key:
		case r.Attrs.IsTransactional():
			s.open[r.ProducerID] = ledgerValue{r.Offset, r.Value}
		default:
			s.last = &ledgerValue{r.Offset, r.Value}
		}
	}
}
