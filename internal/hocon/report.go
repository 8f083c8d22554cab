package hocon

import (
	"errors"
	"reflect"
	"strings"
)

// Report collects the mistakes and warnings of a file, so that its reader can go on and find as many as it can.
type Report struct {
	Mistakes []*Error
	Warnings []*Error

	log *fileLog
}

// Fail records mistakes.
func (r *Report) Fail(mistakes ...*Error) { r.Mistakes = append(r.Mistakes, mistakes...) }

// Warn records warnings.
func (r *Report) Warn(warnings ...*Error) { r.Warnings = append(r.Warnings, warnings...) }

// Succeeds runs a step and reports whether it found nothing wrong.
func (r *Report) Succeeds(step func()) bool {
	before := len(r.Mistakes)
	step()
	return len(r.Mistakes) == before
}

// Decode fills in a block's options and reports whether their values can be used. Unknown keys go to
// onUnknown, which is r.Warn or r.Fail.
func (r *Report) Decode(block *Node, options any, onUnknown func(...*Error)) bool {
	unknown, err := Decode(block, options)
	onUnknown(unknown...)
	if err != nil {
		r.Fail(MistakesIn(err, block)...)
	}
	return err == nil
}

// DecodeAll is like Decode for options that are spread over several structs. It fails for an unknown key.
func (r *Report) DecodeAll(block *Node, structs ...any) bool {
	unknown, err := DecodeAll(block, structs...)
	r.Fail(unknown...)
	if err != nil {
		r.Fail(MistakesIn(err, block)...)
	}
	return len(r.Mistakes) == 0
}

// Err returns the mistakes as Errors, or nil if there are none.
func (r *Report) Err() error {
	if len(r.Mistakes) == 0 {
		return nil
	}
	return Errors(r.Mistakes)
}

// IsFilledIn fails if a text still has a ${variable}.
func (r *Report) IsFilledIn(node *Node, text string) bool {
	if HasVariable(text) {
		r.Fail(node.Errorf("has a ${variable} that is not set").Suggest(HowToSetVariables))
		return false
	}
	return true
}

// Refuse fails for each option of a struct of unsupported options that the file uses. Its fields are of the type
// *Node, and may have these tags:
//
//	only:"A,B"     values that ask for nothing that is lacking
//	instead:"..."  what to do about it
func (r *Report) Refuse(unsupported any) {
	for field, value := range reflect.ValueOf(unsupported).Fields() {
		node, _ := reflect.TypeAssert[*Node](value)
		if node == nil || len(node.Children) == 0 && node.Text == "" {
			continue
		}
		mistake := NotSupported(node, "this option").Suggest("remove it")
		if only, ok := field.Tag.Lookup("only"); ok {
			harmless := strings.Split(only, ",")
			if _, ok := Choose(node.Text, harmless); ok {
				continue
			}
			mistake = NotSupported(node, "this value").Suggest("use %s", strings.Join(harmless, " or "))
		}
		if instead, ok := field.Tag.Lookup("instead"); ok {
			mistake.Suggestion = instead
		}
		r.Fail(mistake)
	}
}

// HowToSetVariables is the suggestion for a ${variable} that is not set.
const HowToSetVariables = "pass it with -i, or write it outside the quotes to read it from the environment"

// MistakesIn returns the mistakes that err holds, or else err itself as a mistake at the block.
func MistakesIn(err error, block *Node) []*Error {
	if several, ok := errors.AsType[Errors](err); ok {
		return several
	}
	if one, ok := errors.AsType[*Error](err); ok {
		return []*Error{one}
	}
	return []*Error{block.Errorf("%v", err)}
}

// At returns the node of an option, by any of its names, to point a message at; else its block.
func At(block *Node, keys ...string) *Node {
	if node := block.Get(keys...); node != nil {
		return node
	}
	return block
}

// NotSupported is the error for a lacking option, and for the lacking features that no one key names:
// search for its callers.
func NotSupported(node *Node, what string) *Error {
	return node.Errorf("%s is not supported yet", what)
}
