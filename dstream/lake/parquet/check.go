package parquet

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	spec "github.com/parquet-go/parquet-go/format"
)

// check says why a value of a file does not fit its field. It may rewrite the value so that it does.
type check func(*parquet.Value) error

func fieldNamed(group parquet.Node, name string) parquet.Node {
	for _, f := range group.Fields() {
		if f.Name() == name {
			return f
		}
	}
	return nil
}

func namesOf(group parquet.Node) (names []string) {
	for _, f := range group.Fields() {
		names = append(names, f.Name())
	}
	return names
}

func logical[T any](node parquet.Node) (value T, ok bool) {
	if t := node.Type().LogicalType(); t != nil {
		value, ok = t.Value.(T)
	}
	return value, ok
}

// isWrapper reports whether node is a list or a map, whose inner names differ from writer to writer.
func isWrapper(node parquet.Node) bool {
	_, isList := logical[*spec.ListType](node)
	_, isMap := logical[*spec.MapType](node)
	return isList || isMap
}

// requireFields refuses a file that would leave a field zero which is not optional.
func requireFields(file, row parquet.Node, prefix string) error {
	for _, want := range row.Fields() {
		have := fieldNamed(file, want.Name())
		switch {
		case have == nil && want.Optional():
		case have == nil:
			return fmt.Errorf("it lacks the column %q, and has %q; correct the field's tag, or make it optional", prefix+want.Name(), namesOf(file))
		case isWrapper(have) && want.Repeated():
			return fmt.Errorf("its column %q is a list; add the option list to the field's tag", prefix+want.Name())
		case have.Leaf() != want.Leaf() && (!have.Repeated() || !isWrapper(want)), have.Leaf() && want.Leaf() && have.Repeated() != want.Repeated():
			return fmt.Errorf("its column %q is not nested as the field is", prefix+want.Name())
		case !want.Leaf() && !isWrapper(want):
			if err := requireFields(have, want, prefix+want.Name()+"."); err != nil {
				return err
			}
		}
	}
	return nil
}

// standardPath gives the element of a list the name that parquet-go does.
func standardPath(path []string) []string {
	path = slices.Clone(path)
	for i := 1; i < len(path); i++ {
		if path[i-1] == "list" && path[i] == "item" {
			path[i] = "element"
		}
	}
	return path
}

// checksOf returns a check for each of the file's columns, or refuses a column of the wrong type.
func checksOf(file, row *parquet.Schema) ([]check, error) {
	checks := make([]check, len(file.Columns()))
	for i, path := range file.Columns() {
		have, _ := file.Lookup(path...)
		want, ok := row.Lookup(standardPath(path)...)
		if !ok {
			continue
		}
		name := strings.Join(path, ".")
		fits, ok := checkOf(have.Node, want.Node)
		if !ok {
			return nil, fmt.Errorf("its column %q is %v, and the field is %v; change the field's type or tag", name, have.Node.Type(), want.Node.Type())
		}
		// A null at this level or deeper is in a field that is not optional.
		null := math.MaxInt
		if want.MaxDefinitionLevel == 0 {
			null = 0
		} else if have.Node.Optional() && want.Node.Required() {
			null = have.MaxDefinitionLevel - 1
		}
		checks[i] = func(v *parquet.Value) error {
			switch {
			case v.IsNull() && v.DefinitionLevel() >= null:
				return fmt.Errorf("column %q is null; make its field a pointer, or tag it optional", name)
			case v.IsNull() || fits == nil:
				return nil
			}
			if err := fits(v); err != nil {
				return fmt.Errorf("column %q: %w", name, err)
			}
			return nil
		}
	}
	return checks, nil
}

// checkOf reports whether a column may go into a field, and returns the check that its values need then.
func checkOf(have, want parquet.Node) (_ check, ok bool) {
	from, to := have.Type(), want.Type()
	if unit := unitOf(want); unit > 0 {
		return timeCheck(have, unit)
	}
	haveInteger, wantInteger := integerOf(have), integerOf(want)
	switch {
	case parquet.EqualTypes(from, to):
		return nil, true
	case haveInteger != nil && wantInteger != nil:
		return integerCheck(haveInteger, wantInteger), true
	case haveInteger != nil && haveInteger.IsSigned, from.Kind() == parquet.Float:
		return nil, to.Kind() == parquet.Double
	}
	_, haveDecimal := logical[*spec.DecimalType](have)
	_, wantDecimal := logical[*spec.DecimalType](want)
	return nil, from.Kind() == parquet.ByteArray && to.Kind() == parquet.ByteArray && !haveDecimal && !wantDecimal
}

// integerOf returns nil unless node is a plain integer.
func integerOf(node parquet.Node) *spec.IntType {
	integer, ok := logical[*spec.IntType](node)
	if ok || node.Type().LogicalType() != nil {
		return integer
	}
	return map[parquet.Kind]*spec.IntType{
		parquet.Int32: {BitWidth: 32, IsSigned: true}, parquet.Int64: {BitWidth: 64, IsSigned: true},
	}[node.Type().Kind()]
}

func integerCheck(have, want *spec.IntType) check {
	least, most := int64(0), int64(math.MaxInt64)
	if want.IsSigned {
		least = math.MinInt64 >> (64 - want.BitWidth)
		most = -(least + 1)
	} else if want.BitWidth < 64 {
		most = 1<<want.BitWidth - 1
	}
	return func(v *parquet.Value) error {
		n := v.Int64()
		if have.BitWidth <= 32 {
			n = int64(v.Int32())
		}
		// parquet-go would take the top bit of an unsigned value for a sign.
		if n < least || n > most || n < 0 && !have.IsSigned {
			return fmt.Errorf("%v does not fit the field; give it the column's type", *v)
		}
		return nil
	}
}

// unitOf returns 0 unless node is a timestamp.
func unitOf(node parquet.Node) time.Duration {
	if t, ok := logical[*spec.TimestampType](node); ok && t.Unit.Value != nil {
		return t.Unit.Value.Duration()
	}
	return 0
}

// timeCheck is checkOf for a timestamp of the given unit. parquet-go converts through 64 bits of nanoseconds.
func timeCheck(have parquet.Node, unit time.Duration) (_ check, ok bool) {
	const day, julianUnixEpoch = 24 * time.Hour, 2440588
	within := func(ticks int64, tick time.Duration) error {
		if most := int64(math.MaxInt64/tick) - 1; ticks < -most || ticks > most {
			return fmt.Errorf("the time, %d times %v from 1970, is outside the years 1678 to 2261", ticks, tick)
		}
		return nil
	}
	_, isDate := logical[*spec.DateType](have)
	switch tick := unitOf(have); {
	case tick > 0:
		return func(v *parquet.Value) error { return within(v.Int64(), tick) }, true
	case isDate:
		return func(v *parquet.Value) error { return within(int64(v.Int32()), day) }, true
	}
	// Spark's and Hive's INT96 is nanoseconds and a Julian day. parquet-go would keep only the first.
	return func(v *parquet.Value) error {
		words := v.Int96()
		days := int64(words[2]) - julianUnixEpoch
		ticks := (days*int64(day) + (int64(words[1])<<32 | int64(words[0]))) / int64(unit)
		*v = parquet.Int96Value(deprecated.Int64ToInt96(ticks)).Level(v.RepetitionLevel(), v.DefinitionLevel(), v.Column())
		return within(days, day)
	}, have.Type().Kind() == parquet.Int96
}
