// Package dlq makes dead letters, stores them with the rows that they were rejected from, and publishes
// them from that store to the dead-letter topic and the error table or file.
package dlq

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// Limits on a letter's texts, in characters.
const (
	maxMessage    = 1024
	maxStacktrace = 4096
)

// Failure is a rejected source row and all that is known about it.
type Failure struct {
	Record  *kgo.Record
	TopicID string
	// Index counts the source rows of the record from 0.
	Index     int32
	Stage     row.Stage
	Plugin    string
	Table     string
	Rejection *row.Rejection
	// Stack is that of a panic.
	Stack string
}

// Message says what is wrong, quoting the row only if the handler allows that.
func (f Failure) Message(handler job.Handler) string {
	message := f.Rejection.Message
	if handler.IncludeOriginalData && f.Rejection.Detail != "" {
		message += " (" + f.Rejection.Detail + ")"
	}
	return sqldb.Storable(message, maxMessage)
}

// Stacktrace lists the chain of causes, then the stack of a panic.
func (f Failure) Stacktrace(handler job.Handler) string {
	lines := []string{f.Rejection.Error()}
	for cause := f.Rejection.Cause; cause != nil; cause = errors.Unwrap(cause) {
		if handler.IncludeOriginalData {
			lines = append(lines, fmt.Sprintf("caused by %T: %v", cause, cause))
		} else {
			lines = append(lines, fmt.Sprintf("caused by %T", cause))
		}
	}
	if f.Stack != "" {
		lines = append(lines, f.Stack)
	}
	return sqldb.Storable(strings.Join(lines, "\n"), maxStacktrace)
}

// OriginalData returns the start of the message, as a letter shows it.
func (f Failure) OriginalData(handler job.Handler) string {
	data, _ := (&original{value: f.Record.Value}).data(handler.OriginalDataMaxLength, nil)
	return data
}

// class names the kind of error, in words that do not change with the program's packages.
func (f Failure) class() string {
	switch {
	case f.Stack != "":
		return "spillway.TransformPanic"
	case f.Rejection.NativeCode != "":
		return "spillway.DatabaseError"
	default:
		return [row.Stages]string{"spillway.DecodeError", "spillway.TransformError", "spillway.ValidationError"}[f.Stage]
	}
}

// letter is a dead letter.
type letter struct {
	id                   string
	stage                row.Stage
	plugin, table        string
	jobID                int64
	code                 row.Code
	message, class       string
	stacktrace           string
	fields               string
	faults               int
	nativeCode           string
	occurred, sourceTime time.Time
	partition            job.Partition
	offset               int64
	index                int32
	// original is nil unless include_original_data is on.
	original *original
}

// original is a message as it arrived. Nil and empty differ, as they do in Kafka.
type original struct {
	// id is the same for all the letters of a message.
	id         string
	key, value []byte
	headers    []header
}

type header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

func newLetter(j *job.Job, owner books.Job, f Failure, now time.Time) *letter {
	handler, record := j.Handlers[f.Stage], f.Record
	place := fmt.Sprintf("%q %s %d %s %s %d %d", owner.Name, owner.UID, owner.Generation, record.Topic, f.TopicID, record.Partition, record.Offset)
	l := &letter{
		id: digest(fmt.Sprint(place, " ", f.Index)), stage: f.Stage, jobID: j.ID,
		plugin: sqldb.Storable(f.Plugin, 100), table: sqldb.Storable(f.Table, 255),
		code: row.Code(sqldb.Storable(string(f.Rejection.Code), 32)), message: f.Message(handler), class: f.class(),
		fields: sqldb.Storable(strings.Join(f.Rejection.Fields, ","), maxMessage), faults: f.Rejection.Faults(),
		nativeCode: sqldb.Storable(f.Rejection.NativeCode, 32), occurred: now.Truncate(time.Millisecond), sourceTime: record.Timestamp,
		partition: job.Partition{Topic: record.Topic, Number: record.Partition}, offset: record.Offset, index: f.Index,
	}
	if handler.IncludeStacktrace {
		l.stacktrace = f.Stacktrace(handler)
	}
	if handler.IncludeOriginalData {
		l.original = &original{id: digest(place), key: record.Key, value: record.Value, headers: make([]header, len(record.Headers))}
		for i, h := range record.Headers {
			l.original.headers[i] = header(h)
		}
	}
	return l
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// size returns the bytes that the message takes.
func (o *original) size() int {
	if o == nil {
		return 0
	}
	size := len(o.key) + len(o.value)
	for _, h := range o.headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// data returns the start of the message as text, or in base64 unless it is storable text
// with no character that the destination lacks.
func (o *original) data(chars int, lacks func(rune) bool) (data string, present bool) {
	if o == nil || o.value == nil {
		return "", false
	}
	value := o.value
	if isStorable(value) {
		text := sqldb.CutChars(string(value[:min(len(value), 4*min(chars, len(value)))]), chars)
		if lacks == nil || !strings.ContainsFunc(text, lacks) {
			return text, true
		}
	}
	// Whole groups of four, so that what is kept still decodes.
	return base64.StdEncoding.EncodeToString(value[:min(len(value), chars/4*3)]), true
}

func isStorable(value []byte) bool { return utf8.Valid(value) && bytes.IndexByte(value, 0) < 0 }
