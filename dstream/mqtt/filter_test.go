package mqtt

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFiltersMatchAsTheSpecificationSays(t *testing.T) {
	for filter, topics := range map[string]map[string]bool{
		"a/b":          {"a/b": true, "a": false, "a/b/": false, "a/c": false},
		"a/+":          {"a/b": true, "a/": true, "a": false, "a/b/c": false},
		"a/#":          {"a": true, "a/b/c": true, "b": false},
		"+/+":          {"/a": true, "a": false},
		"$share/g/a/+": {"a/b": true, "g/a": false},
	} {
		assert.True(t, isFilter(filter), filter)
		for topic, want := range topics {
			assert.Equal(t, want, matches(filter, topic), "%s on %s", filter, topic)
		}
	}
	for _, filter := range []string{"", "a+", "#/a", "a/b#", "$share/g", "\xff", "a\x00"} {
		assert.False(t, isFilter(filter), filter)
	}
}
