package dlq

import (
	"bufio"
	"context"
	"io"
	"time"

	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// ExportFormat is how Export writes letters.
type ExportFormat string

// The formats. Only JSONLines has a message's exact bytes.
const (
	CSV       ExportFormat = "csv"
	JSONLines ExportFormat = "json"
)

// Export streams a selection, by partition and offset. The letters stay.
func (q *Queue) Export(ctx context.Context, request Request, format ExportFormat, w io.Writer) (*Result, error) {
	out := bufio.NewWriterSize(w, 64<<10)
	switch format {
	case JSONLines:
	case CSV:
		header := csvLayout{}.header()
		// Flush reports a failure.
		_, _ = out.Write(append(header[:len(header)-len("\r\n")], `,"status","attempts"`+"\r\n"...))
	default:
		return nil, usage.Errorf("the format must be %s or %s", CSV, JSONLines)
	}
	result, err := q.Act(ctx, request, Plan{
		Entry: Action{Action: ActionExport, Note: string(format)}, Applies: request.Filter,
		Run: func(ctx context.Context, a *Operation) error { return q.export(ctx, a, out, format) },
	})
	if err != nil {
		return result, err
	}
	return result, out.Flush()
}

func (q *Queue) export(ctx context.Context, a *Operation, out *bufio.Writer, format ExportFormat) error {
	var line []byte
	var copies abridger
	logged := int64(0)
	loggedAt := time.Now()
	for {
		letters, err := a.Walk.PeekLetters(ctx, a.DB, PageLetters)
		if err != nil {
			return err
		}
		for _, l := range letters {
			copies.abridge(l)
			if format == CSV {
				line = appendCSVLine(line[:0], q.entry(l))
			} else if line, err = appendJSONLine(line[:0], q.entry(l)); err != nil {
				return err
			}
			if _, err := out.Write(line); err != nil {
				return err
			}
			a.Walk.Pass(l.ID)
			a.Result.Done++
		}
		if a.ID != "" && (len(letters) == 0 || time.Since(loggedAt) > time.Second) {
			if err := a.Store.AddTally(ctx, a.DB, a.ID, Tally{Done: a.Result.Done - logged}); err != nil {
				return err
			}
			logged = a.Result.Done
			loggedAt = time.Now()
		}
		if len(letters) == 0 {
			return out.Flush()
		}
		a.Report()
	}
}

func appendJSONLine(dst []byte, e Entry) ([]byte, error) {
	text, err := e.MarshalJSON()
	return append(append(dst, text...), '\n'), err
}

func appendCSVLine(dst []byte, e Entry) []byte {
	values := newRecord(e.letter, e.dataChars, whole).values
	values = append(values, row.StringValue(string(e.Status)), row.IntValue(int64(e.Attempts)))
	return append(csvLayout{}.appendLetter(dst, values), csvLayout{}.terminator()...)
}
