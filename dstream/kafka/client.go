package kafka

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
)

// newClient returns a client with the user's options over the defaults. Its errors are permanent.
func newClient(brokers []string, options []kgo.Opt, defaults ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(defaults, options, []kgo.Opt{kgo.SeedBrokers(brokers...)})...)
	if err != nil {
		return nil, permanentf("bad Brokers or Options: %w", err)
	}
	for _, name := range takenOptions {
		if isSet(client.OptValue(name)) {
			client.Close()
			return nil, permanentf("Options has kgo.%s, which the connector decides by itself; remove it", name)
		}
	}
	return client, nil
}

// takenOptions would have the client read on its own, or write elsewhere or at other times.
var takenOptions = []string{
	"ConsumerGroup", "ShareGroup", "ConsumeTopics", "ConsumePartitions", "DefaultProduceTopicAlways", "ManualFlushing",
}

func isSet(option any) bool {
	v := reflect.ValueOf(option)
	if v.Kind() == reflect.Map || v.Kind() == reflect.Slice {
		return v.Len() > 0
	}
	return v.IsValid() && !v.IsZero()
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func checkTopicName(field, name string) error {
	if !topicName.MatchString(name) {
		return permanentf("%s has the topic name %q; use 1 to 249 letters, digits, dots, hyphens and underscores", field, name)
	}
	return nil
}

func permanentf(format string, args ...any) error {
	return dstream.Permanent(fmt.Errorf(format, args...))
}

// refusals are the answers that the same request would get again. Kafka's own "retriable" is too
// narrow to serve: a transaction that has timed out is fatal to a client, but not to the next one.
var refusals = []error{
	kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
	kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
	kerr.InvalidTopicException, kerr.PolicyViolation, kerr.InvalidTransactionTimeout, kerr.UnsupportedVersion,
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp,
	kerr.UnsupportedCompressionType,
}

// report prepares an error for the job: it names the package, and marks a refusal as permanent.
func report(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("kafka: %w", err)
	if refused(err) {
		return dstream.Permanent(err)
	}
	return err
}

func refused(err error) bool {
	_, tooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](err)
	return tooLarge || tlsRefused(err) || slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// pause waits in real time, which is the time that brokers keep, whatever the job's clock.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func checkBrokers(brokers []string) error {
	if len(brokers) == 0 || slices.Contains(brokers, "") {
		return permanentf("Brokers is %q; give at least one address, as host:port", brokers)
	}
	if slices.ContainsFunc(brokers, func(address string) bool { return strings.ContainsAny(address, "/, ") }) {
		return permanentf("Brokers has a URL, a comma or a space; use host:port, in strings of one address each")
	}
	return nil
}
