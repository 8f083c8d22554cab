package dlq

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// Hint suggests how to fix the letters of one cause. It names no flag, since the console and the API show it too.
// In JSON it is its English text.
type Hint struct {
	// Sentences are kept apart from their values, so that they can be translated.
	Sentences []Sentence
	// Field is set if the hint suggests a replay with a new value for that field.
	Field string
}

// Sentence is an English text, with {0}, {1} and so on in place of its values.
type Sentence struct {
	Text   string
	Values []string
}

func (h Hint) String() string {
	texts := make([]string, len(h.Sentences))
	for i, sentence := range h.Sentences {
		var pairs []string
		for place, value := range sentence.Values {
			pairs = append(pairs, fmt.Sprintf("{%d}", place), value)
		}
		texts[i] = strings.NewReplacer(pairs...).Replace(sentence.Text)
	}
	return strings.Join(texts, " ")
}

// MarshalText implements encoding.TextMarshaler.
func (h Hint) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

func newHint(text string, values ...string) Hint {
	return Hint{Sentences: []Sentence{{Text: text, Values: values}}}
}

// hint is for letters like one example, the longest of whose values has some length.
func (q *Queue) hint(example *Rejection, longest int64) Hint {
	hint := example.cure(longest)
	// Every cure is a replay, which a transform of the job may refuse.
	for _, link := range q.job.Pipeline.Chain {
		if spec, _ := chain.StateOf(link); spec.NoReplay != "" {
			caveat := newHint("But a row that goes through {0} cannot be replayed: {1}.", spec.Name, spec.NoReplay)
			hint.Sentences = append(hint.Sentences, caveat.Sentences...)
			break
		}
	}
	return hint
}

func (f *Rejection) cure(longest int64) Hint {
	if _, statements, found := strings.Cut(f.Message, row.DDLLead); found && f.NativeCode == row.NeedsDDL {
		return newHint("Run this, then replay: {0}", statements)
	}
	if field, _, _ := strings.Cut(f.Fields, ","); field != "" {
		if hint := f.cureForField(field, longest); hint.Sentences != nil {
			return hint
		}
	}
	switch f.Code {
	case row.TooLong:
		return newHint("A value is longer than its column. Widen the column, then replay.")
	case row.OutOfRange:
		return newHint("A value does not fit in the type of its column. Widen the type, then replay.")
	case row.NullNotAllowed:
		return newHint("These rows have no value for a column that needs one. " +
			"Give the column a default or allow NULL, then replay.")
	case row.BadValue:
		return newHint("A value does not fit its type. Change the type, or convert the value in a transform. Then replay.")
	case row.DuplicateKey:
		return newHint("The table already has a row with this key. If these rows are repeats, ignore them. " +
			"To overwrite the stored rows, set `primary_keys` in the sink and use a forced replay.")
	case row.ForeignKey:
		return newHint("The parent row is missing, or a child row still refers to this one. Fix that, then replay. " +
			"If parents often arrive late, add `retry { codes = [FOREIGN_KEY] }` to the error handler.")
	case row.CheckFailed:
		return newHint(
			"A constraint or a trigger refuses these rows. Change that rule and replay, or replay with new values.",
		)
	case row.Malformed:
		return newHint("These messages cannot be decoded. If the source's `format` is wrong, correct it and replay. " +
			"Otherwise replay each one with a corrected payload, or ignore them.")
	case row.TooLarge:
		return newHint("These rows are over a size limit. Raise the limit that the error names, then replay.")
	case row.UnknownField:
		return newHint("The table has no column for a field. Add the column, or list the field in `ignore_fields`. " +
			"Then replay.")
	case row.MissingKey:
		return newHint("These rows have no key. Replay each one with a value for its key, or ignore them.")
	case row.NoRoute:
		return newHint("There is no table or partition for these rows. Create it, and add the table to the sink's " +
			"`tables` if it has that list. Then replay.")
	default:
		return newHint("{0} refuses these rows. Change its rule and replay, replay with new values, or ignore them.",
			f.Plugin)
	}
}

// cureForField has no sentences if knowing the field adds nothing.
func (f *Rejection) cureForField(field string, longest int64) Hint {
	withValue := func(text string, more ...string) Hint {
		hint := newHint(text, append([]string{field}, more...)...)
		hint.Field = field
		return hint
	}
	switch f.Code {
	case row.TooLong:
		return f.cureForLength(field, strconv.FormatInt(longest, 10))
	case row.OutOfRange:
		return withValue("The type of `{0}` cannot hold these values. Widen the type and replay, " +
			"or replay with a new value for the field.")
	case row.NullNotAllowed:
		return withValue("These rows have no `{0}`. Replay them with a value for it. " +
			"Or give the column a default or allow NULL, then replay.")
	case row.BadValue:
		if strings.Contains(f.Message, "date_format") {
			return newHint("Set `date_format` in the source to say how `{0}` is written, then replay.", field)
		}
		return withValue("The values of `{0}` do not fit its type. Change the type, or convert them in a transform. " +
			"Or replay with a new value for the field.")
	case row.CheckFailed:
		return withValue("A constraint or a trigger refuses `{0}` in these rows. Change that rule and replay, " +
			"or replay with a new value for the field.")
	case row.UnknownField:
		return newHint("The table has no column for `{0}`. Add the column, or list the field in `ignore_fields`. "+
			"Then replay.", field)
	case row.MissingKey:
		return withValue("These rows have no `{0}`, which is their key. Replay each one with a value for it, " +
			"or ignore them.")
	case row.DuplicateKey, row.ForeignKey, row.Malformed, row.TooLarge, row.NoRoute:
		return Hint{}
	default:
		return withValue("The value of `{0}` is refused by {1}. Change its rule and replay, "+
			"replay with a new value for the field, or ignore these rows.", f.Plugin)
	}
}

func (f *Rejection) cureForLength(field, longest string) Hint {
	switch found := overLength.FindStringSubmatch(f.Message); {
	case found == nil:
		return Hint{}
	case found[2] == "bytes":
		return newHint("`{0}` allows {1} bytes; the longest of these has {2}. Widen the column, then replay.",
			field, found[3], longest)
	default:
		return newHint("`{0}` allows {1} characters; the longest of these has {2}. Widen the column, then replay.",
			field, found[3], longest)
	}
}
