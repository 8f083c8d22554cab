// Package dlq makes dead letters, stores them in the transaction of the rows that they were rejected from, and
// publishes them from that store to the dead-letter topic and the error table or file.
//
// A Publisher does that for one member of a job. A Queue then finds, exports, ignores, purges and erases letters.
// A KeyIndex notes which letters newer rows have overwritten, so that package replay never writes old data over new.
// All SQL is behind the Store interface.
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
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Limits on a letter's texts, in characters.
const (
	maxMessage    = 1024
	maxStacktrace = 4096
)

// TotalRows stands for the number of rows in a letter's message, if it holds a window's total.
const TotalRows = -1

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
	// TargetTable names the SQL sink's tables that the row was for, if it got so far.
	TargetTable string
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
	data, _ := (&Original{Value: f.Record.Value}).data(handler.OriginalDataMaxLength, nil)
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

// Rejection is why a letter's row failed, the last time that it did.
type Rejection struct {
	Stage             row.Stage
	Plugin, TablePath string
	TargetTable       string
	Code              row.Code
	Message, Class    string
	Stacktrace        string
	Fields            string
	Faults            int
	NativeCode        string
	Occurred          time.Time
}

// NewRejection returns what is stored of a row's rejection, with its texts cut to fit.
func NewRejection(j *Options, f RejectedRow, now time.Time) Rejection {
	handler := j.Handlers[f.Stage]
	described := Rejection{
		Stage: f.Stage, Plugin: db.Storable(f.Plugin, 100), TablePath: db.Storable(f.Table, 255),
		Code: row.Code(db.Storable(string(f.Rejection.Code), 32)), Message: f.Message(handler), Class: f.class(),
		Fields: db.Storable(strings.Join(f.Rejection.Fields, ","), maxMessage), Faults: f.Rejection.Faults(),
		NativeCode: db.Storable(f.Rejection.NativeCode, 32), Occurred: now.Truncate(time.Millisecond),
		TargetTable: db.Storable(f.TargetTable, 255),
	}
	if handler.IncludeStacktrace {
		described.Stacktrace = f.Stacktrace(handler)
	}
	return described
}

// State is what has been done about a letter.
type State struct {
	Status Status
	// Attempts counts the first failure too, and Retries only the job's own replays.
	Attempts, Retries int
	// RetryAt is in milliseconds, and zero unless the job is to replay the letter.
	RetryAt int64
	// ActionID is the entry of the activity log that last changed it.
	ActionID string
	// SettledAt is in milliseconds, and zero for a pending letter.
	SettledAt int64
	Erased    Erased
}

// Letter is a dead letter.
type Letter struct {
	ID string
	Rejection
	State
	JobID               int64
	FirstAt, SourceTime time.Time
	Partition           kafka.Partition
	Offset              int64
	// Index is the row's place among the SourceRows of its message.
	Index, SourceRows int32
	// OutboxBatch is the number of the batch in which a new letter is published, or zero if it has no destination.
	// It is not read back.
	OutboxBatch int64
	// Size is that of the stored message, and -1 if there is none.
	Size int
	// Original is nil if there is none, and until a message that is stored apart has been loaded.
	Original *Original
	// Apart is set if the message is not in the letter's own row, so that LoadMessages must read it.
	Apart bool
	// Lost is set if the message is not stored, and was in a part of the log that Kafka has lost.
	Lost bool
	// Brief is set if the letter has only the start of its message. The first letters of that message have all of it.
	Brief bool
}

// Original is a message as it arrived. Nil and empty differ, as they do in Kafka.
type Original struct {
	Key, Value []byte
	Headers    []MessageHeader
}

// MessageHeader is a header of a Kafka message.
type MessageHeader struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

func newLetter(j *Options, owner offsets.Job, f RejectedRow, now time.Time) *Letter {
	record := f.Record
	l := &Letter{
		ID:         LetterID(owner, record, f.Index),
		Rejection:  NewRejection(j, f, now),
		State:      State{Status: Pending, Attempts: 1},
		JobID:      j.JobID,
		FirstAt:    now,
		SourceTime: record.Timestamp,
		Size:       -1,
		Partition: kafka.Partition{
			Topic:  record.Topic,
			Number: record.Partition,
		},
		Offset:     record.Offset,
		Index:      f.Index,
		SourceRows: f.Rows,
	}
	l.ScheduleRetry(j)
	if f.Index < 0 {
		l.Index = 0
		l.SourceRows = TotalRows
	}
	// A total is on no topic, so it could never be read again.
	if j.Handlers[f.Stage].KeepsMessage || l.SourceRows == TotalRows {
		l.Original = originalOf(record)
		l.Size = l.Original.size()
	}
	return l
}

// ScheduleRetry sets RetryAt from the handler of the letter's stage.
func (l *Letter) ScheduleRetry(j *Options) {
	l.RetryAt = 0
	if wait, again := j.Handlers[l.Stage].Retry.Wait(l.Code, l.Retries); again {
		l.RetryAt = l.Occurred.Add(wait).UnixMilli()
	}
}

func originalOf(record *kgo.Record) *Original {
	o := &Original{Key: record.Key, Value: record.Value, Headers: make([]MessageHeader, len(record.Headers))}
	for i, h := range record.Headers {
		o.Headers[i] = MessageHeader(h)
	}
	return o
}

// detached returns a copy that shares no memory with a batch from Kafka, which could otherwise not be freed while the
// letter waits to be published. It returns nil if the message is large.
func (l *Letter) detached() *Letter {
	if l.Size > MaxInline || l.Brief {
		return nil
	}
	kept := *l
	kept.TablePath = strings.Clone(l.TablePath)
	kept.TargetTable = strings.Clone(l.TargetTable)
	kept.Message = strings.Clone(l.Message)
	kept.Fields = strings.Clone(l.Fields)
	if o := l.Original; o != nil {
		kept.Original = &Original{
			Key:     bytes.Clone(o.Key),
			Value:   bytes.Clone(o.Value),
			Headers: make([]MessageHeader, len(o.Headers)),
		}
		for i, h := range o.Headers {
			kept.Original.Headers[i] = MessageHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
		}
	}
	return &kept
}

// memory is about how many bytes a letter takes, and zero for nil.
func (l *Letter) memory() int {
	const fixed = 500
	if l == nil {
		return 0
	}
	return fixed + max(l.Size, 0) + len(l.Message) + len(l.Stacktrace) + len(l.Fields)
}

// Record returns the letter's message as it was consumed. The letter must have its original.
func (l *Letter) Record() *kgo.Record {
	record := &kgo.Record{
		Topic: l.Partition.Topic, Partition: l.Partition.Number, Offset: l.Offset, Timestamp: l.SourceTime,
		Key: l.Original.Key, Value: l.Original.Value,
	}
	for _, h := range l.Original.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(h))
	}
	return record
}

// size returns the bytes that the message takes.
func (o *Original) size() int {
	if o == nil {
		return 0
	}
	size := len(o.Key) + len(o.Value)
	for _, h := range o.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// data returns the start of the message as text, or in base64 unless it is storable text
// with no character that the destination lacks.
func (o *Original) data(chars int, lacks func(rune) bool) (data string, present bool) {
	if o == nil || o.Value == nil {
		return "", false
	}
	value := o.Value
	if IsText(value) {
		text := db.CutChars(string(value[:min(len(value), 4*min(chars, len(value)))]), chars)
		if lacks == nil || !strings.ContainsFunc(text, lacks) {
			return text, true
		}
	}
	// Whole groups of four, so that what is kept still decodes.
	return base64.StdEncoding.EncodeToString(value[:min(len(value), chars/4*3)]), true
}

// IsText reports whether every database can hold bytes as text.
func IsText(value []byte) bool { return utf8.Valid(value) && bytes.IndexByte(value, 0) < 0 }

func idsOf(letters []*Letter) []string {
	ids := make([]string, len(letters))
	for i, l := range letters {
		ids[i] = l.ID
	}
	return ids
}
