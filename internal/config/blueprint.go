package config

import (
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
)

// readColumns reads what a table is created with when no declared schema says so.
func (l *loader) readColumns(sink *Sink, block, node *hocon.Node) {
	switch {
	case node == nil:
	case sink.Jdbc.Route.Query != "":
		l.Fail(node.Errorf("cannot apply, because a query creates no table").Suggest("remove it"))
	case !sink.Jdbc.HasOpenShape():
		l.Fail(node.Errorf("cannot apply, because the table is created from the declared schema").Suggest("remove it, or use schema = auto"))
	default:
		sink.Jdbc.Columns = row.NewSchema(l.fields(node)...)
		l.requireFields(hocon.At(block, "primary_keys"), sink.Jdbc.Columns, sink.Jdbc.Route.Keys...)
		l.requireFields(hocon.At(block, "version_field"), sink.Jdbc.Columns, sink.Jdbc.VersionField)
	}
}
