// Package lookup asks a SQL table, Redis or an HTTP service about keys, for the Lookup transform.
package lookup

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// maxAnswer is the most bytes that a service may hold for one key.
const maxAnswer = 1 << 20

// Service answers questions. Once it is open, it is safe for concurrent use.
type Service interface {
	// KeyFields names the fields of a row that make its key.
	KeyFields() []string
	// Open's error is an outage, unless it is marked as permanent.
	Open(ctx context.Context) error
	// Ask answers every question or fails, which is an outage. Even then, the answers that it has given stand.
	// The error quotes no key and no secret.
	Ask(ctx context.Context, questions []*Question) error
	Close() error
}

// Settings are what every kind of Service is given.
type Settings struct {
	Wanted []Wanted
	// Timeout is for one query or request, and Concurrency how many a process has at once.
	Timeout     time.Duration
	Concurrency int
	Coercer     row.Coercer
	Log         *slog.Logger
}

// Question is one key, and what a Service has said of it.
type Question struct {
	// Key follows KeyFields, and has no missing value.
	Key      []row.Value
	Answered bool
	// Values has what was found, one for each Wanted. With no Rejection either, the key is a miss.
	Values    []row.Value
	Rejection *row.Rejection
}

// Wanted is one value to get for each key.
type Wanted struct {
	// Name is the field that it fills. From, if set, is its column, its field in a hash, or its path in JSON.
	Name, From string
}

func (w Wanted) source() string { return cmp.Or(w.From, w.Name) }

func (q *Question) miss() { q.Answered = true }

func (q *Question) find(values []row.Value) {
	q.Answered = true
	q.Values = values
}

func (q *Question) reject(code row.Code, message string) {
	q.Answered = true
	q.Values = nil
	q.Rejection = row.Reject(code, "", message)
}

func (q *Question) rejectAsTooLarge() {
	q.reject(row.TooLarge, "what was looked up is larger than 1 MiB")
}

// member follows a path of names with dots between them. What is not there is null.
func member(document row.Value, path string) row.Value {
	for name := range strings.SplitSeq(path, ".") {
		if document.Kind() != row.Object {
			return row.NullValue()
		}
		scanner := jsonscan.New(document.Text())
		document = row.NullValue()
		for i := 0; scanner.Member(i); i++ {
			found := scanner.Name().Text() == name
			value := scanner.Value()
			if found && value.Kind == jsonscan.String {
				document = row.StringValue(value.Text())
			} else if found {
				document, _ = row.ParseJSON(value.Text()) // the whole has been parsed
			}
		}
	}
	return document
}

func textOrBytes(content string) row.Value {
	if utf8.ValidString(content) {
		return row.StringValue(content)
	}
	return row.BytesValue([]byte(content))
}
