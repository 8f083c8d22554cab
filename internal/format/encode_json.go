package format

import (
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// checked refuses text that is not UTF-8, which JSON would change.
func checked(appendMessage func(dst []byte, r row.Row, before *row.Row) []byte) encoder {
	return func(dst []byte, r row.Row, before *row.Row) ([]byte, *row.Rejection) {
		var rejections *row.Rejection
		for i, value := range r.Values {
			if _, rejection := logical.Text(textOf(value)); rejection != nil {
				rejections = rejections.And(rejection.About(r.Schema.Field(i).Name))
			}
		}
		if rejections != nil {
			return dst, rejections
		}
		return appendMessage(dst, r, before), nil
	}
}

// valueAppender spells a value that is not Absent.
type valueAppender func(v row.Value, dst []byte) []byte

func appendObject(dst []byte, r row.Row, appendValue valueAppender) []byte {
	dst = append(dst, '{')
	for i, value := range r.Values {
		if value.Kind() != row.Absent {
			dst = appendValue(value, appendName(dst, r.Schema.Field(i).Name))
		}
	}
	return append(dst, '}')
}

func appendImage(dst []byte, name string, image *row.Row) []byte {
	dst = appendName(dst, name)
	if image == nil {
		return append(dst, "null"...)
	}
	return appendObject(dst, *image, row.Value.AppendJSON)
}

// appendChanged writes the old values that differ from the new. One that the new image lacks is left
// out, because a reader would take it for a column that has become null.
func appendChanged(dst []byte, before, after row.Row, appendValue valueAppender) []byte {
	dst = append(dst, '{')
	for i, old := range before.Values {
		name := before.Schema.Field(i).Name
		if current, _ := logical.Find(after, name, i); old.Kind() != row.Absent && current.Kind() != row.Absent &&
			old != current {
			dst = appendValue(old, appendName(dst, name))
		}
	}
	return append(dst, '}')
}

func appendText(dst []byte, name, text string) []byte {
	if text == "" {
		return dst
	}
	return jsonscan.AppendQuoted(appendName(dst, name), text)
}

// images returns an event's old and new images. An old image that comes alone is a delete, as in SeaTunnel.
func images(r, before *row.Row) (old, current *row.Row) {
	switch {
	case r.Change.Retracts():
		return r, nil
	case r.Change == row.Insert:
		return nil, r
	default:
		return before, r
	}
}

// operations are a format's words for each row.Change.
type operations [4]string

func pathOf(table string) TablePath {
	path := row.ParseTablePath(table, "")
	return TablePath{path.Database, path.Schema, path.Name}
}

// appendDatabaseAndTable keeps a schema's name with its table's.
func appendDatabaseAndTable(dst []byte, table string) []byte {
	database, name, qualified := strings.Cut(table, ".")
	if !qualified {
		database = ""
		name = table
	}
	return appendText(appendText(dst, "database", database), "table", name)
}

func appendDebezium(dst []byte, r row.Row, before *row.Row) []byte {
	old, current := images(&r, before)
	dst = appendImage(appendImage(append(dst, '{'), "before", old), "after", current)
	path := pathOf(r.Table)
	dst = append(appendName(dst, "source"), '{')
	dst = append(appendText(appendText(appendText(dst, "db", path.Database), "schema", path.Schema), "table", path.Table),
		'}')
	return append(appendText(dst, "op", operations{"c", "d", "u", "d"}[r.Change]), '}')
}

func appendOgg(dst []byte, r row.Row, before *row.Row) []byte {
	old, current := images(&r, before)
	dst = appendText(appendText(append(dst, '{'), "table", row.ReadableTable(r.Table)), "op_type",
		operations{"I", "D", "U", "D"}[r.Change])
	return append(appendImage(appendImage(dst, "before", old), "after", current), '}')
}

func appendMaxwell(dst []byte, r row.Row, before *row.Row) []byte {
	dst = appendDatabaseAndTable(append(dst, '{'), r.Table)
	dst = appendImage(appendText(dst, "type", operations{"insert", "delete", "update", "delete"}[r.Change]), "data", &r)
	if r.Change == row.UpdateAfter && before != nil {
		dst = appendChanged(appendName(dst, "old"), *before, r, row.Value.AppendJSON)
	}
	return append(dst, '}')
}

func appendCanal(dst []byte, r row.Row, before *row.Row) []byte {
	dst = appendDatabaseAndTable(append(dst, '{'), r.Table)
	dst = appendText(append(appendName(dst, "isDdl"), "false"...), "type",
		operations{"INSERT", "DELETE", "UPDATE", "DELETE"}[r.Change])
	dst = append(appendObject(append(appendName(dst, "data"), '['), r, appendCanalValue), ']')
	if r.Change != row.UpdateAfter {
		before = nil
	}
	if before != nil {
		dst = append(appendChanged(append(appendName(dst, "old"), '['), *before, r, appendCanalValue), ']')
	}
	// A reader needs to be told which texts are bytes.
	dst = append(appendName(dst, "mysqlType"), '{')
	for i, value := range r.Values {
		name := r.Schema.Field(i).Name
		if value.Kind() == row.Null && before != nil {
			value, _ = logical.Find(*before, name, i)
		}
		if value.Kind() == row.Bytes {
			dst = appendText(dst, name, "blob")
		}
	}
	return append(dst, "}}"...)
}

// appendCanalValue writes bytes as Canal does, one character each.
func appendCanalValue(v row.Value, dst []byte) []byte {
	if v.Kind() != row.Bytes {
		return v.AppendJSON(dst)
	}
	var text strings.Builder
	for _, b := range []byte(v.Text()) {
		text.WriteRune(rune(b))
	}
	return jsonscan.AppendQuoted(dst, text.String())
}
