package kafka

import (
	"fmt"
	"maps"
	"time"

	"github.com/millrace/millrace/dstream"
)

// CheckMove implements [dstream.Mover].
func (s *source) CheckMove(move dstream.Move) error {
	for partition := range move.Offsets {
		if topic, _ := parseName(partition); !s.reads(topic) {
			return fmt.Errorf("it does not read the topic %q", topic)
		}
	}
	return nil
}

// heedMove lets a move take the place of Since and StartOffsets, and says so if Since has no effect.
func (s *source) heedMove(feed *feed) {
	move, offsets := feed.Moved(), Offsets{}
	if move.Time.IsZero() {
		for topic, partitions := range s.cfg.StartOffsets {
			offsets[topic] = maps.Clone(partitions)
		}
	} else {
		s.cfg.Since, s.patternSince = move.Time, move.Time.UnixMilli()
	}
	for partition, offset := range move.Offsets {
		topic, number := parseName(partition)
		if !s.reads(topic) {
			continue
		}
		if offsets[topic] == nil {
			offsets[topic] = map[int32]int64{}
		}
		offsets[topic][number] = offset
	}
	s.cfg.StartOffsets = offsets
	for _, at := range feed.Positions() {
		if s.cfg.Since.After(time.UnixMilli(0)) && at.Version > 0 && at.Since != s.cfg.Since.UnixMilli() {
			feed.Logger().Info("Since has no effect on a topic that the checkpoint knows; to read from that time, use `millrace move`", "since", s.cfg.Since)
			return
		}
	}
}
