package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// sameUnits refuses what Avro's own rules let pass: a value that was written in one unit, such as
// timestamp-micros, and would be read in another. The schemas resolve.
func (f avroFormat) sameUnits(written, own *avro.SchemaNode, path string) error {
	for i := range written.Branches {
		if err := f.sameUnits(&written.Branches[i], own, path); err != nil {
			return err
		}
	}
	switch {
	case len(written.Branches) > 0:
		return nil
	case len(own.Branches) > 0:
		return f.sameUnits(written, branchFor(written, own.Branches), path)
	case written.Items != nil && own.Items != nil:
		return f.sameUnits(written.Items, own.Items, path)
	case written.Values != nil && own.Values != nil:
		return f.sameUnits(written.Values, own.Values, path)
	case own.LogicalType == "" || own.LogicalType == written.LogicalType:
		return f.sameFieldUnits(written, own)
	case written.LogicalType != "":
		return fmt.Errorf("%s is %s, and the codec's schema has %s", path, written.LogicalType, own.LogicalType)
	case f.derived && isInteger(written):
		return fmt.Errorf("%s is a number with no unit, and may not be %s; read it as an integer, or give the codec a schema",
			path, own.LogicalType)
	}
	return nil
}

func (f avroFormat) sameFieldUnits(written, own *avro.SchemaNode) error {
	for i, was := range written.Fields {
		for j, now := range own.Fields {
			if was.Name != now.Name && !slices.Contains(now.Aliases, was.Name) {
				continue
			}
			if err := f.sameUnits(&written.Fields[i].Type, &own.Fields[j].Type, "field "+was.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// branchFor returns the branch of a union that reads a value: one of its own type, or else one that it
// is promoted to. If neither can have a unit, it may return an empty schema.
func branchFor(written *avro.SchemaNode, branches []avro.SchemaNode) *avro.SchemaNode {
	for _, reads := range []func(avro.SchemaNode) bool{
		func(b avro.SchemaNode) bool {
			return b.Type == written.Type && b.Name == written.Name && b.Namespace == written.Namespace
		},
		func(b avro.SchemaNode) bool {
			named := func(name string) bool { return shortName(name) == shortName(written.Name) }
			return b.Type == written.Type && (named(b.Name) || slices.ContainsFunc(b.Aliases, named))
		},
		func(b avro.SchemaNode) bool { return written.Type == "int" && b.Type == "long" },
	} {
		if i := slices.IndexFunc(branches, reads); i >= 0 {
			return &branches[i]
		}
	}
	return new(avro.SchemaNode)
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func isInteger(n *avro.SchemaNode) bool { return n.Type == "int" || n.Type == "long" }
