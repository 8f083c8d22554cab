package hocon

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"strings"
)

// Decode fills in the struct, or other value, that into points to. A nil node is an empty object.
//
// The warnings are the keys that no field has. The error is an Errors with every mistake in the file;
// any other error is a mistake in the struct. These tags apply:
//
//	key:"name,alias"  the field's keys; a field without one is left alone, unless it is embedded
//	default:"5"       the value when the key is missing or null
//	required:"true"   the key must be there
//	enum:"A,B"        matched in any case, and stored as listed
//	min:"0" max:"9"   inclusive bounds of a number or a duration
//	unit:"ms"         the duration is written as a bare number of this unit
//	split:"false"     a single text is one item of the slice, even if it has commas
//	entries:"true"    an object, in order, as a slice of structs of two fields: key and value
//	help:"..."        shown when a required key is missing
//
// A field may be a string, bool, integer, float, time.Duration, encoding.TextUnmarshaler or struct;
// a pointer (nil when unset), slice or string-keyed map of those; or a *Node, which takes anything. So does an
// interface that *Node implements, such as transforms.Block.
func Decode(node *Node, into any) (warnings []*Error, err error) {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return nil, fmt.Errorf("hocon: cannot decode into %T, which is not a pointer", into)
	}
	var d decoder
	d.value(cmp.Or(node, &Node{Kind: Object}), target.Elem(), "")
	return d.result()
}

// Decode is the function Decode with unknown keys as errors.
func (n *Node) Decode(into any) error {
	unknown, err := Decode(n, into)
	if err == nil && len(unknown) > 0 {
		return Errors(unknown)
	}
	return err
}

// DecodeAll is Decode into several structs that share an object's keys among them.
func DecodeAll(node *Node, structs ...any) (warnings []*Error, err error) {
	var all options
	for _, into := range structs {
		target := reflect.ValueOf(into)
		if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Struct {
			return nil, fmt.Errorf("hocon: cannot decode into %T, which is not a pointer to a struct", into)
		}
		all = append(all, optionsOf(target.Elem())...)
	}
	var d decoder
	d.structure(cmp.Or(node, &Node{Kind: Object}), all)
	return d.result()
}

func (d *decoder) result() (warnings []*Error, err error) {
	switch {
	case d.misuse != nil:
		return nil, d.misuse
	case len(d.mistakes) > 0:
		return d.warnings, d.mistakes
	}
	return d.warnings, nil
}

type decoder struct {
	warnings []*Error
	mistakes Errors
	misuse   error
}

var (
	nodeType = reflect.TypeFor[*Node]()
	textType = reflect.TypeFor[encoding.TextUnmarshaler]()
)

func takesNode(t reflect.Type) bool { return nodeType.AssignableTo(t) }

func readsText(t reflect.Type) bool { return reflect.PointerTo(t).Implements(textType) }

func (d *decoder) fail(mistake *Error) { d.mistakes = append(d.mistakes, mistake) }

func (d *decoder) value(node *Node, target reflect.Value, tag reflect.StructTag) {
	switch kind := target.Kind(); {
	case takesNode(target.Type()):
		target.Set(reflect.ValueOf(node))
	case kind == reflect.Pointer:
		if node.Kind != Null {
			target.Set(reflect.New(target.Type().Elem()))
			d.value(node, target.Elem(), tag)
		}
	case readsText(target.Type()):
		d.scalar(node, target, tag)
	case kind == reflect.Slice && tag.Get("entries") == "true":
		d.entries(node, target, tag)
	case kind == reflect.Slice:
		d.slice(node, target, tag)
	case kind == reflect.Map && target.Type().Key().Kind() == reflect.String:
		d.mapping(node, target, tag)
	case kind == reflect.Struct:
		d.structure(node, optionsOf(target))
	default:
		d.scalar(node, target, tag)
	}
}

func (d *decoder) isObject(node *Node) bool {
	if node.Kind != Object {
		d.fail(node.Errorf("must be a block").Suggest("write { key = value }"))
	}
	return node.Kind == Object
}

func (d *decoder) structure(node *Node, options options) {
	if !d.isObject(node) {
		return
	}
	d.warnings = append(d.warnings, options.match(node, "")...)
	for _, option := range options {
		fallback, hasDefault := option.tag.Lookup("default")
		absent := &Node{Position: node.Position, Path: joinPath(node.Path, option.keys[0]), Kind: Object}
		switch {
		case option.node != nil && option.node.Kind != Null:
			d.value(option.node, option.target, option.tag)
		case option.tag.Get("required") == "true":
			d.fail(option.missing(node))
		case hasDefault:
			absent.Kind = String
			absent.Text = fallback
			d.value(absent, option.target, option.tag)
		case option.target.Kind() == reflect.Struct && !readsText(option.target.Type()):
			d.structure(absent, optionsOf(option.target))
		}
	}
}

func (d *decoder) slice(node *Node, target reflect.Value, tag reflect.StructTag) {
	items := []*Node{node}
	if node.Kind == List {
		items = node.Children
	} else if node.Kind == String && tag.Get("split") != "false" {
		items = splitList(node)
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		d.value(item, target.Index(i), tag)
	}
}

func splitList(node *Node) []*Node {
	pieces := strings.Split(node.Text, ",")
	bracketed := node.fromVariable && strings.HasPrefix(node.Text, "[") && strings.HasSuffix(node.Text, "]")
	if bracketed {
		pieces = splitOutsideBrackets(node.Text[1 : len(node.Text)-1])
	}
	var items []*Node
	for _, piece := range pieces {
		piece = strings.TrimSpace(piece)
		if piece == "" {
			continue
		}
		if bracketed {
			piece = trimQuotes(piece)
		}
		items = append(items, &Node{Position: node.Position, Path: node.Path, Kind: String, Text: piece})
	}
	return items
}

func (d *decoder) entries(node *Node, target reflect.Value, tag reflect.StructTag) {
	entry := target.Type().Elem()
	if entry.Kind() != reflect.Struct || entry.NumField() != 2 || !entry.Field(0).IsExported() ||
		!entry.Field(1).IsExported() {
		d.misuse = fmt.Errorf("hocon: entries need a struct of two exported fields, and %s is not one", entry)
		return
	}
	if !d.isObject(node) {
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Children), len(node.Children)))
	valueTag := entry.Field(1).Tag
	if valueTag == "" {
		valueTag = reflect.StructTag(strings.Replace(string(tag), `entries:"true"`, "", 1))
	}
	for i, child := range node.Children {
		name := &Node{Position: child.Position, Path: child.Path, Kind: String, Text: child.Key}
		d.value(name, target.Index(i).Field(0), entry.Field(0).Tag)
		d.value(child, target.Index(i).Field(1), valueTag)
	}
}

func (d *decoder) mapping(node *Node, target reflect.Value, tag reflect.StructTag) {
	if !d.isObject(node) {
		return
	}
	target.Set(reflect.MakeMapWithSize(target.Type(), len(node.Children)))
	for _, child := range node.Children {
		value := reflect.New(target.Type().Elem()).Elem()
		d.value(child, value, tag)
		target.SetMapIndex(reflect.ValueOf(child.Key).Convert(target.Type().Key()), value)
	}
}
