package kafkaconnect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// unwrap is Debezium's ExtractNewRecordState.
type unwrap struct {
	Deletes      string   `key:"delete.tombstone.handling.mode" default:"tombstone" enum:"tombstone,drop,rewrite,rewrite-with-tombstone,delete-to-tombstone"`
	Fields       []string `key:"add.fields"`
	FieldPrefix  string   `key:"add.fields.prefix" default:"__"`
	Headers      []string `key:"add.headers"`
	HeaderPrefix string   `key:"add.headers.prefix" default:"__"`
	RouteBy      string   `key:"route.by.field"`
	Defaults     bool     `key:"replace.null.with.default" default:"true"`

	DropHeader   string `key:"drop.fields.header.name"`
	DropFromKey  bool   `key:"drop.fields.from.key"`
	KeepRequired bool   `key:"drop.fields.keep.schema.compatible" default:"true"`

	fields, headers []addition
}

// addition is a member of an event, or of one of its blocks, that goes with the row under a new name.
type addition struct{ block, member, name string }

func additionsOf(entries []string, prefix string) (additions []addition, ok bool) {
	for _, entry := range entries {
		path, name, _ := strings.Cut(entry, ":")
		path = strings.TrimSpace(path)
		a := addition{name: prefix + cmp.Or(strings.TrimSpace(name), strings.ReplaceAll(path, ".", "_"))}
		var hasBlock bool
		a.block, a.member, hasBlock = strings.Cut(path, ".")
		switch {
		case path == "" || strings.Contains(a.member, "."):
			return nil, false
		case hasBlock:
		case slices.Contains([]string{"op", "ts_ms", "ts_us", "ts_ns"}, path):
			a.block, a.member = "", path
		case slices.Contains([]string{"id", "total_order", "data_collection_order"}, path):
			a.block, a.member = "transaction", path
		default:
			a.block, a.member = "source", path
		}
		additions = append(additions, a)
	}
	return additions, true
}

func appendAdditions(to []datum, additions []addition, envelope *datum) []datum {
	for _, a := range additions {
		block := envelope
		if a.block != "" {
			block = envelope.Member(a.block)
		}
		if found := block.Member(a.member); found != nil {
			to = append(to, found.Clone(a.name))
		}
	}
	return to
}

func (u *unwrap) prepare() *badOption {
	const forms = "must list name, block.name, or either with :new_name"
	var ok bool
	if u.fields, ok = additionsOf(u.Fields, u.FieldPrefix); !ok {
		return &badOption{"add.fields", forms}
	}
	if u.headers, ok = additionsOf(u.Headers, u.HeaderPrefix); !ok {
		return &badOption{"add.headers", forms}
	}
	return nil
}

func (u *unwrap) apply(r *Record, _ side) (bool, *row.Rejection) {
	if r.Value.IsNull() {
		for _, a := range u.headers {
			if a.block == "" && a.member == "op" {
				r.Headers = append(r.Headers, stringDatum(a.name, "d"))
			}
		}
		return u.Deletes == "rewrite-with-tombstone", nil
	}
	if !IsChangeEvent(&r.Value) {
		return true, nil
	}
	envelope := r.Value
	operation := textOf(envelope.Member("op"))
	isDelete := operation == "d"
	if operation == "t" || operation == "m" || isDelete && u.Deletes == "drop" {
		return false, nil
	}
	image := imageOf(&envelope, isDelete)
	r.Headers = appendAdditions(r.Headers, u.headers, &envelope)
	if u.RouteBy != "" {
		r.Topic = cmp.Or(textOf(image.Member(u.RouteBy)), r.Topic)
	}
	rewrites := strings.HasPrefix(u.Deletes, "rewrite")
	switch {
	case isDelete && !rewrites:
		r.Value = Null
		return true, nil
	case image == nil:
		return false, errNoImage
	}
	r.Value = *image
	if u.Defaults && (rewrites || len(u.fields) > 0) {
		for i := range r.Value.Members {
			fillDefault(&r.Value.Members[i])
		}
	}
	r.Value.Members = appendAdditions(r.Value.Members, u.fields, &envelope)
	if rewrites {
		r.Value.Members = append(r.Value.Members, stringDatum(event.DeletedField, strconv.FormatBool(isDelete)))
	}
	u.dropListedFields(r)
	return true, nil
}

var errNoImage = row.Reject(row.Malformed, "", "the change event has no image of its row")

// imageOf returns an event's row, or nil if it has none.
func imageOf(envelope *datum, isDelete bool) *datum {
	name := "after"
	if isDelete {
		name = "before"
	}
	if image := envelope.Member(name); image != nil && image.Open() {
		return image
	}
	return nil
}

// dropListedFields removes the fields that a header names in a JSON array.
func (u *unwrap) dropListedFields(r *Record) {
	if u.DropHeader == "" {
		return
	}
	list, _ := row.ParseJSON(textOf(r.header(u.DropHeader))) // a header that is no list names none
	var names []string
	for _, name := range logical.Elements(list) {
		names = append(names, name.Text())
	}
	isDropped := func(member datum) bool {
		source := member.Type().Source
		return slices.Contains(names, member.Name) && (!u.KeepRequired || source == nil || !source.Required)
	}
	r.Value.Members = slices.DeleteFunc(r.Value.Members, isDropped)
	if u.DropFromKey && r.Key.Open() {
		r.Key.Members = slices.DeleteFunc(r.Key.Members, isDropped)
	}
}
