package trial

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// report is an outcome as --json prints it. Its error fields have the names that they have in a dead letter.
type report struct {
	Line       int         `json:"line"`
	Index      int         `json:"index"`
	Window     string      `json:"window,omitempty"`
	Outcome    verdict     `json:"outcome"`
	Rows       []rowReport `json:"rows,omitempty"`
	Stage      string      `json:"error_stage,omitempty"`
	Plugin     string      `json:"plugin_name,omitempty"`
	Code       row.Code    `json:"error_code,omitempty"`
	Fields     string      `json:"error_field,omitempty"`
	NativeCode string      `json:"native_code,omitempty"`
	Message    string      `json:"error_message,omitempty"`
}

type rowReport struct {
	Sink  string          `json:"sink"`
	Table string          `json:"table,omitempty"`
	Kind  string          `json:"kind"`
	Row   json.RawMessage `json:"row"`
}

func (r *run) describe(o outcome) report {
	d := report{Line: o.line, Index: o.index, Window: o.window, Outcome: o.verdict}
	for i, out := range o.Rows {
		d.Rows = append(d.Rows,
			rowReport{Sink: r.job.Sinks[out.Sink].Plugin(), Table: o.tables[i], Kind: out.Change.String(), Row: object(out.Row)})
	}
	if o.verdict == failed {
		d.Stage = o.Reached.String()
		d.Plugin = o.plugin
		d.Message = o.Failure.Bug.Error()
	} else if bad := o.rejection; bad != nil {
		d.Stage = o.Reached.String()
		d.Plugin = o.plugin
		d.Message = bad.Message
		d.Code = bad.Code
		d.Fields = strings.Join(bad.Fields, ",")
		d.NativeCode = bad.NativeCode
		if bad.Detail != "" {
			d.Message += " (" + bad.Detail + ")"
		}
	}
	return d
}

// object leaves out a row's absent fields.
func object(r row.Row) []byte {
	text := []byte{'{'}
	for i, v := range r.Values {
		if v.Kind() == row.Absent {
			continue
		}
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = v.AppendJSON(append(jsonscan.AppendQuoted(text, r.Schema.Field(i).Name), ':'))
	}
	return append(text, '}')
}

func (r *run) print(o outcome) {
	d := r.describe(o)
	if r.JSON {
		r.printJSON(d)
		return
	}
	start := fmt.Sprint("line ", o.line)
	if o.window != "" {
		start = "total"
	} else if o.shared {
		start += fmt.Sprintf("[%d]", o.index)
	}
	start = fmt.Sprintf("%-10s %-8s  ", start, o.verdict)
	switch {
	case d.Stage != "":
		where := d.Plugin
		if len(d.Rows) == 1 {
			where = cmp.Or(d.Rows[0].Table, where)
		}
		r.printLine(fmt.Sprintf("%s%s at %s (%s): %s", start, cmp.Or(string(d.Code), "a bug"), d.Stage, where, d.Message))
	case len(d.Rows) == 0 && o.Aggregated:
		r.printLine(start + "into a window")
	case len(d.Rows) == 0:
		r.printLine(start + "at " + o.Reached.String())
	default:
		for _, out := range d.Rows {
			r.printLine(fmt.Sprintf("%s%s %s %s", start, cmp.Or(out.Table, out.Sink), out.Kind, out.Row))
		}
	}
}

func (r *run) printLedger() {
	ledger := r.accounts.ledger
	if r.JSON {
		r.printJSON(ledger)
		return
	}
	r.printLine(fmt.Sprintf(
		"%s consumed = %s written + %s filtered + %s rejected",
		inspect.Grouped(ledger.Consumed),
		inspect.Grouped(ledger.Written),
		inspect.Grouped(ledger.Filtered),
		inspect.Grouped(ledger.Rejected),
	))
	switch {
	case r.trial != nil:
		r.printLine("The rows were tried in the database and rolled back.")
	case r.job.HasSQL():
		r.printLine("Nothing was written. --against-sink also tries the rows in the database.")
	}
}

func (r *run) printJSON(result any) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(result) // the rows are JSON of our own making
	r.printLine(strings.TrimSuffix(text.String(), "\n"))
}

// printLine escapes what could move the cursor or reorder the text, in a way that keeps JSON valid. An error
// shows when the output is flushed.
func (r *run) printLine(line string) {
	for _, c := range line {
		if unicode.IsControl(c) || unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(r.out, `\u%04x`, c)
		} else {
			_, _ = r.out.WriteRune(c)
		}
	}
	_ = r.out.WriteByte('\n')
}
