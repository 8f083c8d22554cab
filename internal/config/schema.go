package config

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/row"
)

type schemaOptions struct {
	Fields      *hocon.Node         `key:"fields"`
	Columns     []columnOptions     `key:"columns"`
	Table       string              `key:"table"`
	SchemaFirst bool                `key:"schema_first"`
	PrimaryKey  *primaryKeyOptions  `key:"primaryKey"`
	Constraints []constraintOptions `key:"constraintKeys"`
	Notes       *hocon.Node         `key:"comment,partition_keys"`
}

type columnOptions struct {
	Name string      `key:"name" required:"true"`
	Type *hocon.Node `key:"type" required:"true"`
	// These matter only to a table that is created from the schema.
	Length   int         `key:"columnLength" min:"0"`
	Scale    *int        `key:"columnScale" min:"0"`
	Nullable bool        `key:"nullable" default:"true"`
	Comment  string      `key:"comment"`
	Default  *hocon.Node `key:"defaultValue"`
}

type primaryKeyOptions struct {
	Name    string   `key:"name"`
	Columns []string `key:"columnNames" required:"true"`
}

type constraintOptions struct {
	Name    string `key:"constraintName"`
	Type    string `key:"constraintType" enum:"INDEX_KEY,UNIQUE_KEY,FOREIGN_KEY,VECTOR_INDEX_KEY"`
	Columns []struct {
		Name  string `key:"columnName" required:"true"`
		Order string `key:"sortType" enum:"ASC,DESC"`
	} `key:"constraintColumns"`
}

func (l *loader) readSchema(feed *pipeline.Feed, block *hocon.Node) {
	var options schemaOptions
	if !l.Decode(block, &options, l.Warn) {
		return
	}
	var fields []row.Field
	switch {
	case options.Fields != nil && options.Columns != nil:
		l.Fail(hocon.At(block, "columns").Errorf("cannot be used together with fields").Suggest("keep one of the two"))
	case options.Fields != nil:
		fields = l.fields(options.Fields)
	case len(options.Columns) > 0:
		fields = l.columns(options.Columns)
	default:
		l.Fail(block.Missing("fields").Suggest("write fields { id = int }, or schema = auto"))
	}
	feed.Format.Schema = row.NewSchema(fields...)
	feed.Table = options.Table
	l.declareName(&feed.Declaration, hocon.At(block, "table"), options)
	defineTable(&feed.Declaration, options)
}

func (l *loader) fields(block *hocon.Node) []row.Field {
	if block.Kind != hocon.Object || len(block.Children) == 0 {
		l.Fail(block.Errorf("must be a block with at least one field").Suggest("write { id = int, name = string }"))
		return nil
	}
	fields := make([]row.Field, len(block.Children))
	for i, field := range block.Children {
		fields[i] = row.Field{Name: field.Key, Type: l.fieldType(field)}
	}
	return fields
}

func (l *loader) columns(columns []columnOptions) []row.Field {
	var fields []row.Field
	for _, column := range columns {
		if slices.ContainsFunc(fields, func(f row.Field) bool { return f.Name == column.Name }) {
			l.Fail(column.Type.Errorf("the column %s is declared twice", hocon.SafeName(column.Name)))
		}
		fields = append(fields, row.Field{Name: column.Name, Type: l.fieldType(column.Type)})
	}
	return fields
}

func (l *loader) fieldType(node *hocon.Node) row.Type {
	if node.Kind == hocon.Object {
		return row.Type{Kind: row.Object, Fields: l.fields(node)}
	}
	if node.Kind == hocon.List {
		l.Fail(node.Errorf("must be a type, not a list").Suggest("write an array as array<string>"))
		return row.Type{}
	}
	// A row may stand as the last part of a type, as in "map<string, {id = int}>".
	opening := strings.Index(node.Text, "{")
	closing := strings.LastIndex(node.Text, "}")
	text := node.Text
	hasRow := opening >= 0 && closing > opening
	if hasRow {
		text = node.Text[:opening] + "null" + node.Text[closing+1:]
	}
	declared, err := row.ParseType(text)
	if err != nil {
		l.Fail(node.Errorf("%v", err))
	} else if hasRow {
		innermost := &declared
		for innermost.Element != nil {
			innermost = innermost.Element
		}
		*innermost = l.rowType(node, node.Text[opening:closing+1])
	}
	return declared
}

// rowType reads a block of fields that is written inside a node's text.
func (l *loader) rowType(node *hocon.Node, text string) row.Type {
	root, err := hocon.Parse(node.File, []byte("fields = "+text), nil)
	if err != nil {
		l.Fail(node.Errorf("has a row that is not a block of fields").Suggest(`write "array<{id = int, name = string}>"`))
		return row.Type{}
	}
	inner := loader{Report: &hocon.Report{}}
	fields := inner.fields(hocon.At(root, "fields"))
	for _, mistake := range inner.Mistakes {
		l.Fail(node.Errorf("%s", mistake.Message))
	}
	return row.Type{Kind: row.Object, Fields: fields}
}

func (l *loader) declareName(table *pipeline.DeclaredTable, node *hocon.Node, options schemaOptions) {
	if options.Table == "" || !l.IsFilledIn(node, options.Table) {
		return
	}
	switch parts := strings.Split(options.Table, "."); {
	case len(parts) > 3 || slices.Contains(parts, ""):
		l.Fail(node.Errorf("must be table, database.table or database.schema.table"))
	case len(parts) == 3:
		table.Database = parts[0]
		table.Schema = parts[1]
		table.Name = parts[2]
	case len(parts) == 2 && options.SchemaFirst:
		table.Schema = parts[0]
		table.Name = parts[1]
	case len(parts) == 2:
		table.Database = parts[0]
		table.Name = parts[1]
	default:
		table.Name = parts[0]
	}
	table.Exact = table.Spell(options.Table)
}

func defineTable(table *pipeline.DeclaredTable, options schemaOptions) {
	if options.PrimaryKey != nil {
		table.PrimaryKey = options.PrimaryKey.Columns
	}
	for _, constraint := range options.Constraints {
		index := db.IndexDef{Unique: constraint.Type == "UNIQUE_KEY"}
		for _, column := range constraint.Columns {
			index.Columns = append(index.Columns, column.Name)
		}
		if index.Unique || constraint.Type == "INDEX_KEY" {
			table.Indexes = append(table.Indexes, index)
		}
		if index.Unique && table.UniqueKey == nil {
			table.UniqueKey = index.Columns
		}
	}
	table.Columns = map[string]pipeline.ColumnOptions{}
	for _, c := range options.Columns {
		column := pipeline.ColumnOptions{Length: c.Length, Scale: c.Scale, NotNull: !c.Nullable, Comment: c.Comment}
		if c.Default != nil {
			column.Default = c.Default.Text
		}
		table.Columns[c.Name] = column
	}
}
