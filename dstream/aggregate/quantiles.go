package aggregate

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/DataDog/sketches-go/ddsketch"
)

// accuracy is the greatest relative error of a quantile.
const accuracy = 0.01

// Quantiles gives any quantile to within 1% of its value, with a DDSketch. That takes about 1 KiB for each factor
// of ten between the least and the greatest value. As text and in JSON it is its count, median, and 90th and
// 99th percentiles.
type Quantiles struct {
	sketch *ddsketch.DDSketch
	nans   uint64
}

// Add takes in a value. One NaN makes every quantile NaN, and an infinity counts as a number near 1e308.
func (q *Quantiles) Add(value float64) {
	if math.IsNaN(value) {
		q.nans++
		return
	}
	sketch := q.own()
	limit := sketch.MaxIndexableValue()
	must(sketch.Add(min(max(value, -limit), limit)))
}

func (q *Quantiles) own() *ddsketch.DDSketch {
	if q.sketch == nil {
		sketch, err := ddsketch.LogUnboundedDenseDDSketch(accuracy) // the other stores change when they are read
		must(err)
		q.sketch = sketch
	}
	return q.sketch
}

// Merge takes in the values of other.
func (q *Quantiles) Merge(other *Quantiles) {
	q.nans += other.nans
	if other.sketch != nil {
		must(q.own().MergeWith(other.sketch))
	}
}

// Count returns the number of values.
func (q Quantiles) Count() int64 {
	if q.sketch == nil {
		return int64(q.nans)
	}
	return int64(q.nans) + int64(q.sketch.GetCount())
}

// At returns the least value that the given share of all values do not exceed: At(0.99) is the 99th
// percentile. It is NaN if there has been no value, or if share is not from 0 to 1.
func (q Quantiles) At(share float64) float64 {
	n, valid := float64(q.Count()), share >= 0 && share <= 1
	if n == 0 || q.nans > 0 || !valid {
		return math.NaN()
	}
	const rounding = 1 - 1e-12 // 0.07*100 is a little over 7
	index := max(math.Ceil(share*n*rounding)-1, 0)
	// The sketch takes a share of the last index. It rounds the product down, but up among the negative values.
	if index < q.sketch.GetNegativeValueStore().TotalCount() {
		index--
	}
	value, err := q.sketch.GetValueAtQuantile(min(max(index+0.5, 0)/max(n-1, 1), 1))
	must(err)
	return value
}

// String implements fmt.Stringer.
func (q Quantiles) String() string {
	return fmt.Sprintf("{count %d p50 %.3g p90 %.3g p99 %.3g}", q.Count(), q.At(0.5), q.At(0.9), q.At(0.99))
}

// MarshalJSON implements json.Marshaler. A quantile that is NaN is null.
func (q Quantiles) MarshalJSON() ([]byte, error) {
	at := func(share float64) *float64 {
		value := q.At(share)
		if math.IsNaN(value) {
			return nil
		}
		return &value
	}
	return json.Marshal(map[string]any{"count": q.Count(), "p50": at(0.5), "p90": at(0.9), "p99": at(0.99)})
}

// MarshalBinary returns the stored form.
func (q Quantiles) MarshalBinary() ([]byte, error) {
	data := binary.AppendUvarint([]byte{formatVersion}, q.nans)
	if q.sketch != nil {
		q.sketch.Encode(&data, true)
	}
	return data, nil
}

// UnmarshalBinary reads the stored form.
func (q *Quantiles) UnmarshalBinary(data []byte) error {
	data, err := afterVersion(data)
	if err != nil {
		return err
	}
	nans, size := binary.Uvarint(data)
	if size <= 0 {
		return errors.New("aggregate: a stored Quantiles is cut short")
	}
	*q = Quantiles{nans: nans}
	if size == len(data) {
		return nil
	}
	if err := q.own().DecodeAndMergeWith(data[size:]); err != nil {
		return fmt.Errorf("aggregate: a stored Quantiles: %w", err)
	}
	return nil
}
