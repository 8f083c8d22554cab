package hocon

import (
	"reflect"
	"slices"
	"strings"
)

// option is a struct's field, and the value that the file has for it.
type option struct {
	keys   []string
	tag    reflect.StructTag
	target reflect.Value
	node   *Node
	// literal means that node's key was written whole, which wins over reaching it through nested objects.
	literal bool
}

type options []*option

func optionsOf(structure reflect.Value) options {
	var all options
	for field, target := range structure.Fields() {
		keys, tagged := field.Tag.Lookup("key")
		if tagged && field.IsExported() {
			all = append(all, &option{keys: strings.Split(keys, ","), tag: field.Tag, target: target})
		} else if field.Anonymous && target.Kind() == reflect.Struct {
			all = append(all, optionsOf(target)...)
		}
	}
	return all
}

// match hands an object's members to their options, and returns a warning for each that has none.
// Dots and nesting stand for each other: job { name } is job.name, and dlq.topic is dlq { topic }.
func (all options) match(object *Node, prefix string) (unknown []*Error) {
	for _, member := range object.Children {
		key := prefix + member.Key
		exact := all.named(key)
		takenWhole := exact != nil && exact.takesObject()
		switch {
		case member.Kind == Object && all.anyUnder(key) && !takenWhole:
			unknown = append(unknown, all.match(member, key+".")...)
		case exact != nil:
			exact.set(member, prefix == "")
		case !all.nest(key, member):
			unknown = append(unknown, member.Errorf("unknown key").SuggestNearest(key, all.keys()))
		}
	}
	return unknown
}

func (all options) named(key string) *option {
	for _, o := range all {
		if slices.Contains(o.keys, key) {
			return o
		}
	}
	return nil
}

func (all options) keys() []string {
	var keys []string
	for _, o := range all {
		keys = append(keys, o.keys...)
	}
	return keys
}

func (all options) anyUnder(key string) bool {
	return slices.ContainsFunc(all.keys(), func(known string) bool { return strings.HasPrefix(known, key+".") })
}

// nest gives a member with a dotted key to the block that the key starts with, if there is one.
func (all options) nest(key string, member *Node) bool {
	for _, o := range all {
		for _, name := range o.keys {
			if rest, ok := strings.CutPrefix(key, name+"."); ok && o.takesObject() {
				inner := *member
				inner.Key = rest
				path := strings.TrimSuffix(member.Path, "."+rest)
				o.set(&Node{Position: member.Position, Path: path, Kind: Object, Children: []*Node{&inner}}, true)
				return true
			}
		}
	}
	return false
}

func (o *option) set(node *Node, literal bool) {
	if literal || !o.literal {
		o.node = Merge(o.node, node)
		o.literal = literal
	}
}

func (o *option) takesObject() bool {
	t := o.target.Type()
	if takesNode(t) {
		return true
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	hasMembers := t.Kind() == reflect.Struct || t.Kind() == reflect.Map
	return o.tag.Get("entries") == "true" || hasMembers && !readsText(t)
}

func (o *option) missing(object *Node) *Error {
	mistake := object.Missing(o.keys[0]).Suggest("add %s = ...", o.keys[0])
	if help := o.tag.Get("help"); help != "" {
		mistake.Suggestion += " (" + strings.TrimSuffix(help, ".") + ")"
	}
	return mistake
}
