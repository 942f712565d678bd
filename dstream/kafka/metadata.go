package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topic is what the cluster says of a topic just now.
type topic struct {
	name     string
	id       [16]byte // new each time the topic is created; zero before Kafka 2.8
	leaders  []int32  // by partition
	epochs   []int32  // of those leaders; noEpoch before Kafka 2.1
	replicas int
}

const noLeader = -1

func (t topic) equal(other topic) bool {
	return t.name == other.name && t.id == other.id && slices.Equal(t.leaders, other.leaders) && slices.Equal(t.epochs, other.epochs)
}

// errNoTopic is followed by the topic's name.
var errNoTopic = errors.New("there is no topic")

// askAbout returns a request for the named topics. It creates none.
func askAbout(names ...string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil asks for all
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

// metadata bypasses the client's cache. It is a client's first request, so a wrong way to connect shows here.
func metadata(ctx context.Context, client *kgo.Client, request *kmsg.MetadataRequest) (*kmsg.MetadataResponse, error) {
	reply, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, diagnose(ctx, client, err)
	}
	return reply, nil
}

// describe returns the named topics, in order.
func describe(ctx context.Context, client *kgo.Client, names ...string) ([]topic, error) {
	if len(names) == 0 {
		return nil, nil
	}
	reply, err := metadata(ctx, client, askAbout(names...))
	if err != nil {
		return nil, fmt.Errorf("looking up the topics %q: %w", names, err)
	}
	topics := make([]topic, len(names))
	for i, name := range names {
		topics[i], err = topicIn(reply, name)
		if err != nil {
			return nil, err
		}
	}
	return topics, nil
}

// describeMatching returns, in order of their names, the topics that are wanted and are not Kafka's own.
func describeMatching(ctx context.Context, client *kgo.Client, wanted func(name string) bool) (topics []topic, err error) {
	reply, err := metadata(ctx, client, kmsg.NewPtrMetadataRequest())
	if err != nil {
		return nil, fmt.Errorf("listing the topics: %w", err)
	}
	for _, found := range reply.Topics {
		if found.Topic == nil || found.IsInternal || !wanted(*found.Topic) {
			continue
		}
		t, err := parseTopic(found)
		if err != nil {
			return nil, err
		}
		topics = append(topics, t)
	}
	slices.SortFunc(topics, func(a, b topic) int { return strings.Compare(a.name, b.name) })
	return topics, nil
}

func topicIn(reply *kmsg.MetadataResponse, name string) (topic, error) {
	at := slices.IndexFunc(reply.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic != nil && *t.Topic == name })
	if at < 0 || reply.Topics[at].ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return topic{name: name}, fmt.Errorf("%w %q", errNoTopic, name)
	}
	return parseTopic(reply.Topics[at])
}

func parseTopic(found kmsg.MetadataResponseTopic) (topic, error) {
	t := topic{name: *found.Topic, id: found.TopicID}
	if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
		return t, fmt.Errorf("looking up topic %q: %w", t.name, err)
	}
	slices.SortFunc(found.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	for _, p := range found.Partitions {
		t.leaders, t.epochs = append(t.leaders, p.Leader), append(t.epochs, p.LeaderEpoch)
		t.replicas = max(t.replicas, len(p.Replicas))
	}
	return t, nil
}

// confirm returns nil if what every broker says of a topic agrees. One that is missing has no partitions.
func confirm(ctx context.Context, client *kgo.Client, name string, agrees func(topic) bool) error {
	cluster, err := metadata(ctx, client, askAbout(name))
	if err != nil {
		return err
	}
	for _, broker := range cluster.Brokers {
		reply, err := askAbout(name).RequestWith(ctx, client.Broker(int(broker.NodeID)))
		if err != nil {
			return fmt.Errorf("asking broker %d about topic %q: %w", broker.NodeID, name, err)
		}
		t, err := topicIn(reply, name)
		if err != nil && !errors.Is(err, errNoTopic) {
			return err
		}
		if !agrees(t) {
			return fmt.Errorf("the brokers do not agree on topic %q yet", name)
		}
	}
	return nil
}

func confirmDeleted(ctx context.Context, client *kgo.Client, name string) error {
	return confirm(ctx, client, name, func(t topic) bool { return len(t.leaders) == 0 })
}

// News of a topic takes a moment to reach every broker.
const (
	newTopicTries = 10
	newTopicPause = 100 * time.Millisecond
)

// expect is describe for topics that may have been created a moment ago.
func expect(ctx context.Context, client *kgo.Client, names ...string) ([]topic, error) {
	for tries := 1; ; tries++ {
		topics, err := describe(ctx, client, names...)
		if !errors.Is(err, errNoTopic) || tries == newTopicTries {
			return topics, err
		}
		if err := pause(ctx, newTopicPause); err != nil {
			return nil, err
		}
	}
}
