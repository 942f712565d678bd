package kafka

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAFreshAnswerCanShowThatThereIsNoLag(t *testing.T) {
	const wait = time.Second
	for _, c := range []struct {
		took     time.Duration
		unknown  bool
		leastLag int64
	}{{wait, false, 0}, {wait + time.Second, true, 0}, {wait + 3*time.Second, true, 1}} {
		synctest.Test(t, func(t *testing.T) {
			var unknown atomic.Bool
			answered := expectAnswer(wait, func() { unknown.Store(true) })
			time.Sleep(c.took)
			assert.Equal(t, c.leastLag, answered(), c.took)
			time.Sleep(time.Hour)
			assert.Equal(t, c.unknown, unknown.Load(), c.took)
		})
	}
}
