package dstream_test

import (
	"errors"
	"fmt"
	"log"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func ExampleContext_Counter() {
	p := streamtest.New(time.Second)
	amounts := streamtest.Batches(p, []int{30, -5, 12}, []int{-8})
	refunds := p.Context().Counter("refunds")
	sales := amounts.Filter(func(amount int) bool {
		if amount < 0 {
			refunds.Add(1)
		}
		return amount >= 0
	})
	streamtest.Record(sales)
	if err := errors.Join(p.Advance(2), p.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(refunds.Value())
	// Output: 2
}

func TestCountersOfOneNameAreOneAndShowInTheStatus(t *testing.T) {
	job := dstream.NewContext(time.Second)
	job.Counter("b").Add(2)
	job.Counter("a")
	job.Counter("b").Add(3)
	assert.Equal(t, []dstream.Measure{{Name: "a"}, {Name: "b", Value: 5}}, job.Listen(nil).Status().Counters)
}

func TestMisuseOfACounterEndsTheJob(t *testing.T) {
	for want, misuse := range map[string]func(*dstream.Context){
		"name is empty":        func(job *dstream.Context) { job.Counter("") },
		"a counter only rises": func(job *dstream.Context) { job.Counter("a").Add(-1) },
		`"1000" is one more than the limit`: func(job *dstream.Context) {
			for i := range 2000 {
				job.Counter("0")
				job.Counter(strconv.Itoa(i))
			}
		},
	} {
		p := streamtest.New(time.Second)
		streamtest.Record(dstream.Map(streamtest.Batches(p, []int{1}), func(n int) int { misuse(p.Context()); return n }))
		require.ErrorContains(t, p.Advance(2), want)
	}
}
