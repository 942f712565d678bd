package kafka

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// compilePattern returns nil for an empty pattern.
func compilePattern(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, permanentf("Pattern is no regular expression: %w", err)
	}
	compiled.Longest()
	return compiled, nil
}

// matches reports whether a topic is read only because of Pattern.
func (s *source) matches(topic string) bool {
	return s.pattern != nil && s.pattern.FindString(topic) == topic &&
		!strings.HasSuffix(topic, ledgerSuffix) && !slices.Contains(s.cfg.Topics, topic)
}

func (s *source) reads(topic string) bool {
	return slices.Contains(s.cfg.Topics, topic) || s.matches(topic)
}

// sinceFor returns the time from which a topic is read, as a position holds it.
func (s *source) sinceFor(topic string) int64 {
	if s.matches(topic) {
		return s.patternSince
	}
	return max(s.cfg.Since.UnixMilli(), 0)
}

// Validate implements [dstream.Validator].
func (s *source) Validate() error {
	if _, err := compilePattern(s.cfg.Pattern); err != nil {
		return err
	}
	if len(s.cfg.Topics) == 0 && s.pattern == nil {
		return permanentf("Topics is empty; name at least one, or give a Pattern")
	}
	for _, name := range s.cfg.Topics {
		if err := checkTopicName("Topics", name); err != nil {
			return err
		}
	}
	err := s.checkOffsets(func(topic string, number int32, offset int64) string {
		end, bounded := s.cfg.EndOffsets[topic][number]
		switch {
		case !s.reads(topic):
			return "its topic is neither in Topics nor matches Pattern"
		case number < 0 || offset < 0:
			return "neither may be negative"
		case bounded && end < offset:
			return fmt.Sprint("EndOffsets has ", end)
		}
		return ""
	})
	if err != nil {
		return err
	}
	return checkBrokers(s.cfg.Brokers)
}

// checkPartitions refuses an offset for a partition that does not exist.
func (s *source) checkPartitions(topics []topic) error {
	return s.checkOffsets(func(name string, number int32, _ int64) string {
		at := slices.IndexFunc(topics, func(t topic) bool { return t.name == name })
		if at >= 0 && int(number) >= len(topics[at].leaders) {
			return fmt.Sprintf("the topic has %d partitions", len(topics[at].leaders))
		}
		return ""
	})
}

// checkOffsets returns an error for the first start or end offset to which there is an objection.
func (s *source) checkOffsets(object func(topic string, number int32, offset int64) string) error {
	for field, offsets := range map[string]Offsets{"StartOffsets": s.cfg.StartOffsets, "EndOffsets": s.cfg.EndOffsets} {
		for topic, partitions := range offsets {
			for number, offset := range partitions {
				if objection := object(topic, number, offset); objection != "" {
					return permanentf("%s has %d for partition %s-%d, but %s", field, offset, topic, number, objection)
				}
			}
		}
	}
	return nil
}
