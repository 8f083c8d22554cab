package dlq

import (
	"bufio"
	"context"
	"io"
	"math"
	"slices"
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

// ExportOptions say how to write an export.
type ExportOptions struct {
	Format ExportFormat
	// Marked starts a CSV with a byte order mark, without which a spreadsheet does not read it as UTF-8.
	Marked bool
}

// Export streams a selection, by partition and offset. The letters stay.
func (q *Queue) Export(ctx context.Context, request Request, options ExportOptions, w io.Writer) (*Result, error) {
	out := bufio.NewWriterSize(w, 64<<10)
	format := options.Format
	switch format {
	case JSONLines:
	case CSV:
		header := csvLayout{}.header()
		if options.Marked {
			header = append([]byte("\uFEFF"), header...)
		}
		// Flush reports a failure.
		_, _ = out.Write(append(header[:len(header)-len("\r\n")], `,"status","attempts","truncated"`+"\r\n"...))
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

// appendCSVLine writes the whole message, unless earlier lines have it. A CSV has no other place for it.
func appendCSVLine(dst []byte, e Entry) []byte {
	r := newRecord(e.letter, math.MaxInt32, whole)
	data := &r.values[slices.IndexFunc(columns, func(c column) bool { return c.name == originalDataColumn })]
	if !data.IsMissing() {
		*data = row.StringValue(Readable(data.Text()))
	}
	values := slices.Concat(r.values,
		[]row.Value{row.StringValue(string(e.Status)), row.IntValue(int64(e.Attempts)), row.BoolValue(r.truncated)})
	return append(csvLayout{}.appendLetter(dst, values), csvLayout{}.terminator()...)
}
