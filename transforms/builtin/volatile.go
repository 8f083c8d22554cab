package builtin

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// This file has the answers of the transforms that are a transforms.Volatile.

func (q sqlQuery) IsVolatile(in *row.Schema, field string, input func(string) bool) bool {
	return q.query.IsVolatile(in, field, input)
}

// IsVolatile holds for all that is looked up, since the service may have changed its answer.
func (l *lookupTransform) IsVolatile(_ *row.Schema, field string, input func(string) bool) bool {
	if field == "" {
		return l.options.OnMiss == missFilter
	}
	return input(field) ||
		slices.ContainsFunc(l.outputs, func(f row.Field) bool { return strings.EqualFold(f.Name, field) })
}

// IsVolatile holds for what is encrypted, which gets a random nonce.
func (e encrypter) IsVolatile(_ *row.Schema, field string, input func(string) bool) bool {
	return field != "" && input(field) || !e.decrypts && indexOfName(e.fields, field) >= 0
}

func (v *validator) IsVolatile(in *row.Schema, field string, input func(string) bool) bool {
	if field != "" {
		return input(field)
	}
	return v.skip && slices.ContainsFunc(v.rules, func(rule fieldRule) bool { return rule.field.isVolatile(in, input) })
}

// IsVolatile holds for the time, which is the last field.
func (e errorRows) IsVolatile(in *row.Schema, field string, input func(string) bool) bool {
	if field == "" {
		return e.validator.IsVolatile(in, field, input)
	}
	return field == errorTableShape.Field(errorTableShape.Len()-1).Name || slices.ContainsFunc(in.Names(), input)
}

func (s selection) IsVolatile(in *row.Schema, field string, input func(string) bool) bool {
	place := indexOfName(s.outputs, field)
	return place >= 0 && s.sources[place].isVolatile(in, input)
}

func (c copier) IsVolatile(in *row.Schema, field string, input func(string) bool) bool {
	if place := indexOfName(c.outputs, field); place >= 0 {
		return c.sources[place].isVolatile(in, input)
	}
	return field != "" && input(field)
}

// IsVolatile goes by position, which renaming keeps.
func (o fieldRenameOptions) IsVolatile(in *row.Schema, field string, input func(string) bool) bool {
	step, err := o.Bind(in)
	if err != nil {
		return false
	}
	position := slices.Index(step.Output.Names(), field)
	return position >= 0 && input(in.Field(position).Name)
}

func (n fieldName) isVolatile(in *row.Schema, input func(string) bool) bool {
	source, err := n.find(in)
	return err == nil && source.position >= 0 && input(in.Field(source.position).Name)
}

func indexOfName(names []fieldName, field string) int {
	return slices.IndexFunc(names, func(n fieldName) bool { return strings.EqualFold(n.name, field) })
}
