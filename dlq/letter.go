// Package dlq makes dead letters, stores them with the rows that they were rejected from, and publishes
// them from that store to the dead-letter topic and the error table or file. Queue finds, replays and
// settles them afterwards.
package dlq

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// Limits on a letter's texts, in characters.
const (
	maxMessage    = 1024
	maxStacktrace = 4096
)

// totalRows stands for the number of rows in a letter's message, if it holds a window's total.
const totalRows = -1

// RejectedRow is a rejected source row and all that is known about it.
type RejectedRow struct {
	Record *kgo.Record
	// Index counts the record's source rows from 0, and Rows is how many it has. A window's total has a
	// negative Index, which is its own in the partition, and a Record that was made for it.
	Index, Rows int32
	// Unit is what the row had become, if it reached the sink.
	Unit      *sink.Unit
	Stage     row.Stage
	Plugin    string
	Table     string
	Rejection *row.Rejection
	// Stack is that of a panic.
	Stack string
}

// Message says what is wrong, quoting the row only if the handler allows that.
func (f RejectedRow) Message(handler Handler) string {
	message := f.Rejection.Message
	if handler.IncludeOriginalData && f.Rejection.Detail != "" {
		message += " (" + f.Rejection.Detail + ")"
	}
	return db.Storable(message, maxMessage)
}

// Stacktrace lists the chain of causes, then the stack of a panic.
func (f RejectedRow) Stacktrace(handler Handler) string {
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
	return db.Storable(strings.Join(lines, "\n"), maxStacktrace)
}

// OriginalData returns the start of the message, as a letter shows it.
func (f RejectedRow) OriginalData(handler Handler) string {
	data, _ := (&original{value: f.Record.Value}).data(handler.OriginalDataMaxLength, nil)
	return data
}

// class names the kind of error, in words that do not change with the program's packages.
func (f RejectedRow) class() string {
	switch {
	case f.Stack != "":
		return "spillway.TransformPanic"
	case f.Rejection.NativeCode != "":
		return "spillway.DatabaseError"
	default:
		return [row.Stages]string{"spillway.DecodeError", "spillway.TransformError", "spillway.ValidationError"}[f.Stage]
	}
}

// storedRejection is why a letter's row failed, the last time that it did.
type storedRejection struct {
	stage          row.Stage
	plugin, table  string
	code           row.Code
	message, class string
	stacktrace     string
	fields         string
	faults         int
	nativeCode     string
	occurred       time.Time
}

func newStoredRejection(j *Options, f RejectedRow, now time.Time) storedRejection {
	handler := j.Handlers[f.Stage]
	described := storedRejection{
		stage: f.Stage, plugin: db.Storable(f.Plugin, 100), table: db.Storable(f.Table, 255),
		code: row.Code(db.Storable(string(f.Rejection.Code), 32)), message: f.Message(handler), class: f.class(),
		fields: db.Storable(strings.Join(f.Rejection.Fields, ","), maxMessage), faults: f.Rejection.Faults(),
		nativeCode: db.Storable(f.Rejection.NativeCode, 32), occurred: now.Truncate(time.Millisecond),
	}
	if handler.IncludeStacktrace {
		described.stacktrace = f.Stacktrace(handler)
	}
	return described
}

// standing is what has been done about a letter.
type standing struct {
	status Status
	// attempts counts the first failure too, and retries only the job's own replays.
	attempts, retries int
	// retryAt is in milliseconds, and zero unless the job is to replay the letter.
	retryAt int64
	// action is the entry of the activity log that last changed it.
	action string
}

// letter is a dead letter.
type letter struct {
	id string
	storedRejection
	standing
	jobID               int64
	firstAt, sourceTime time.Time
	partition           kafka.Partition
	offset              int64
	index, rows         int32
	// outboxBatch is known only of a new letter, and zero if that has nowhere to go.
	outboxBatch int64
	// settledAt is in milliseconds, and zero for a pending letter.
	settledAt int64
	// size is that of the stored message, and -1 if there is none.
	size int
	// original is nil if there is none, and until a message that is stored apart has been loaded.
	original *original
	apart    bool
	// lost is set if the message is not stored, and was in a part of the log that Kafka has lost.
	lost bool
	// brief is a letter that leaves the bytes of its message to the message's first letters.
	brief bool
}

// original is a message as it arrived. Nil and empty differ, as they do in Kafka.
type original struct {
	key, value []byte
	headers    []header
}

type header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

func newLetter(j *Options, owner store.Job, f RejectedRow, now time.Time) *letter {
	record := f.Record
	l := &letter{
		id: letterID(owner, record, f.Index), storedRejection: newStoredRejection(j, f, now), standing: standing{status: Pending, attempts: 1},
		jobID: j.JobID, firstAt: now, sourceTime: record.Timestamp, size: -1,
		partition: kafka.Partition{Topic: record.Topic, Number: record.Partition}, offset: record.Offset, index: f.Index, rows: f.Rows,
	}
	l.scheduleRetry(j)
	if f.Index < 0 {
		l.index = 0
		l.rows = totalRows
	}
	// A total is on no topic, so it could never be read again.
	if j.Handlers[f.Stage].KeepsMessage || l.rows == totalRows {
		l.original = originalOf(record)
		l.size = l.original.size()
	}
	return l
}

func (l *letter) scheduleRetry(j *Options) {
	l.retryAt = 0
	if wait, again := j.Handlers[l.stage].Retry.Wait(l.code, l.retries); again {
		l.retryAt = l.occurred.Add(wait).UnixMilli()
	}
}

func originalOf(record *kgo.Record) *original {
	o := &original{key: record.Key, value: record.Value, headers: make([]header, len(record.Headers))}
	for i, h := range record.Headers {
		o.headers[i] = header(h)
	}
	return o
}

// detached returns a copy that keeps no batch of Kafka's alive, or nil if its message is large.
func (l *letter) detached() *letter {
	if l.size > maxInline || l.brief {
		return nil
	}
	kept := *l
	kept.table = strings.Clone(l.table)
	kept.message = strings.Clone(l.message)
	kept.fields = strings.Clone(l.fields)
	if o := l.original; o != nil {
		kept.original = &original{key: bytes.Clone(o.key), value: bytes.Clone(o.value), headers: make([]header, len(o.headers))}
		for i, h := range o.headers {
			kept.original.headers[i] = header{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
		}
	}
	return &kept
}

// memory is about how many bytes a letter takes, and zero for nil.
func (l *letter) memory() int {
	const fixed = 500
	if l == nil {
		return 0
	}
	return fixed + max(l.size, 0) + len(l.message) + len(l.stacktrace) + len(l.fields)
}

// record returns the letter's message as it was consumed. The letter must have its original.
func (l *letter) record() *kgo.Record {
	record := &kgo.Record{
		Topic: l.partition.Topic, Partition: l.partition.Number, Offset: l.offset, Timestamp: l.sourceTime,
		Key: l.original.key, Value: l.original.value,
	}
	for _, h := range l.original.headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(h))
	}
	return record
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
		text := db.CutChars(string(value[:min(len(value), 4*min(chars, len(value)))]), chars)
		if lacks == nil || !strings.ContainsFunc(text, lacks) {
			return text, true
		}
	}
	// Whole groups of four, so that what is kept still decodes.
	return base64.StdEncoding.EncodeToString(value[:min(len(value), chars/4*3)]), true
}

func isStorable(value []byte) bool { return utf8.Valid(value) && bytes.IndexByte(value, 0) < 0 }
