package graph

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMeasuresOfOneNameAreOneFigure(t *testing.T) {
	var m Measures
	assert.Empty(t, m.Read())
	m.Gauge("open_files").Store(4)
	m.Counter("calls").Add(2)
	m.Counter("calls").Add(3)
	m.Gauge("open_files").Add(-1)
	assert.Equal(t, []Measure{{Name: "calls", Value: 5}, {Name: "open_files", Value: 3, Gauge: true}}, m.Read())
}
