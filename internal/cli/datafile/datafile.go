// Package datafile reads a file, as people save them, into the messages that a job's topic would hold.
package datafile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
)

const defaultLimit = 16 << 20

// Layout is how a file holds its messages. The zero Layout is found from the file and the job.
type Layout string

// The layouts.
const (
	// JSON is JSON Lines, an array, or pretty-printed values one after another.
	JSON Layout = "json"
	CSV  Layout = "csv"
	// Lines and Base64 have a message on each line, and Whole is one message.
	Lines  Layout = "lines"
	Base64 Layout = "base64"
	Whole  Layout = "whole"
	// Kcat is what kcat -J prints: a whole record on each line.
	Kcat Layout = "kcat"
)

// IsVerbatim reports whether messages are exact bytes, and so bring any registry's frame with them.
func (l Layout) IsVerbatim() bool { return l == Base64 || l == Whole || l == Kcat }

// Empty is what an empty CSV cell becomes. The zero Empty is EmptyNull.
type Empty string

// The meanings of an empty cell.
const (
	EmptyNull   Empty = "null"
	EmptyAbsent Empty = "absent"
	EmptyText   Empty = "text"
)

// Decimal is the mark in a CSV file's numbers. With the zero Decimal, one that could be read in two ways is an error.
type Decimal string

// The decimal marks.
const (
	DecimalPoint Decimal = "point"
	DecimalComma Decimal = "comma"
)

// Options says how to read a file. Errors name its fields by the flags that set them.
type Options struct {
	// Name is for messages, and its extension hints at the layout.
	Name string
	// Format is how the job reads its topic.
	Format   format.Config
	Layout   Layout
	Encoding string
	// Key is the field that gives each message its key.
	Key string
	// Notice hears, once each, of what was passed over or looks wrong.
	Notice func(string)

	// These are for CSV.
	Delimiter  string
	HeaderLine int
	Empty      Empty
	Decimal    Decimal
	ShortRows  bool
}

// IsBinary reports whether the job's messages cannot be made from text.
func (o Options) IsBinary() bool {
	return o.Format.Name == format.Avro || o.Format.Name == format.DebeziumAvro || o.Format.Name == format.Protobuf
}

// Message is one message of a file. Its bytes are the caller's.
type Message struct {
	// Line is where it starts, from 1.
	Line int
	// Value is nil for a tombstone.
	Key, Value []byte
	Headers    []kgo.RecordHeader
	// Time is zero unless the file gives one.
	Time time.Time
}

// Error is a file that cannot be read as it is.
type Error struct {
	File string
	// Line is zero for a problem of the whole file.
	Line    int
	Problem string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Problem
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Problem)
}

// reader holds what all layouts share.
type reader struct {
	Options
	limit   int
	text    *text
	noticed map[string]bool
}

// nextMessage returns io.EOF after the last.
type nextMessage func() (Message, error)

// Read yields a file's messages in order, and holds only one at a time. An error is the last thing that it
// yields, and is an *Error unless input itself failed.
func Read(input io.Reader, options Options) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		r := &reader{
			Options: options,
			limit:   cmp.Or(options.Format.MaxMessageBytes, defaultLimit),
			noticed: map[string]bool{},
		}
		next, err := r.start(input)
		for err == nil {
			var m Message
			m, err = next()
			if err == nil && len(m.Value) > r.limit {
				err = r.tooLong(m.Line)
			} else if err == nil && !yield(m, nil) {
				return
			}
		}
		if !isEnd(err) {
			yield(Message{}, err)
		}
	}
}

func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped one is a failure

func (r *reader) errorf(line int, problem string, args ...any) error {
	return &Error{File: r.Name, Line: line, Problem: fmt.Sprintf(problem, args...)}
}

func (r *reader) tooLong(line int) error {
	return r.errorf(
		line,
		"the message that starts here has more than %d bytes, the job's max_message_bytes; "+
			"a quote or a bracket may be left open",
		r.limit,
	)
}

func (r *reader) notice(line int, remark string, args ...any) {
	if r.Notice != nil && !r.noticed[remark] {
		r.noticed[remark] = true
		r.Notice(r.errorf(line, remark, args...).Error())
	}
}

func (r *reader) start(input io.Reader) (next nextMessage, err error) {
	name := r.Format.Name
	switch {
	case r.Layout.IsVerbatim() && r.Key != "":
		return nil, r.errorf(0, "--key cannot look inside messages that are read with --as %s", r.Layout)
	case r.Layout == Whole:
		return r.whole(input), nil
	case !r.Layout.IsVerbatim() && r.IsBinary():
		return nil, r.errorf(
			0,
			"the job reads %s, and JSON or CSV is not converted to that; pass --as whole for a file that is one "+
				"encoded message, --as base64 for one on each line, or --as kcat for what kcat -J prints",
			name,
		)
	}
	r.text, err = r.openText(input)
	if err != nil {
		return nil, err
	}
	layout := r.Layout
	if layout == "" {
		layout = r.guessLayout()
	}
	switch {
	case layout == Base64:
		return r.base64Line, nil
	case layout == Kcat:
		return r.startKcat(), nil
	case layout == Lines:
		return r.line, nil
	case layout == JSON && r.isDelimited():
		return nil, r.errorf(0, "this is JSON, and the job reads %s; pass --as lines to take each line as it is", name)
	case layout == JSON:
		return r.startJSON(), nil
	case name.HasChanges() || name == format.ConnectJSON:
		return nil, r.errorf(0, "this is not JSON, and the rows of a CSV file cannot be made into %s messages", name)
	default:
		return r.startCSV()
	}
}

// isDelimited reports whether the job's messages are fields in the order of its schema.
func (r *reader) isDelimited() bool {
	return r.Format.Name == format.Text || r.Format.Name == format.CSV
}

func (r *reader) guessLayout() Layout {
	extension := strings.ToLower(filepath.Ext(r.Name))
	namedCSV := extension == ".csv" || extension == ".tsv"
	first := bytes.Join(r.text.peekLines(1), nil)
	opens := func(line []byte) bool { return bytes.HasPrefix(line, []byte("{")) }
	switch {
	case len(first) == 0:
		return Lines
	case bytes.HasPrefix(first, []byte(`{"`)) || slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension):
		return JSON
	case r.isDelimited():
		return CSV
	case (first[0] == '{' || first[0] == '[') && !namedCSV:
		return JSON
	case r.Format.Name == format.Raw || r.Format.Name == format.Native:
		return Lines
	case !namedCSV && slices.ContainsFunc(r.text.peekLines(sampleLines), opens):
		return JSON // whose first line is malformed
	default:
		return CSV
	}
}
