package console

import (
	"context"
	"mime"
	"net/http"
	"regexp"
	"time"

	"github.com/spillway/spillway/dlq"
)

// writePatience is how long a client may leave its download unread.
const writePatience = time.Minute

type exportBody struct {
	Filter *filterBody `json:"filter"`
	Format string      `json:"format"`
	// ByteOrderMark is off unless asked for, since many programs take the mark for a part of the first column's name.
	ByteOrderMark bool `json:"byte_order_mark"`
}

func export(w http.ResponseWriter, r *request) error {
	body, err := readJSON[exportBody](w, r)
	if err != nil {
		return err
	}
	return body.stream(w, r)
}

// exportForm serves the page's own form, whose answer a browser saves as it arrives.
func exportForm(w http.ResponseWriter, r *request) error {
	form, err := readForm(w, r)
	if err != nil {
		return err
	}
	return exportBody{Filter: new(filterIn(form)), Format: form.Get("format"), ByteOrderMark: true}.stream(w, r)
}

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN_-]+`)

func (b exportBody) stream(w http.ResponseWriter, r *request) error {
	file := &download{
		w:    w,
		name: unsafeInFileName.ReplaceAllString(r.job.Name, "_") + "-letters-" + time.Now().UTC().Format("20060102-150405"),
	}
	var format dlq.ExportFormat
	switch b.Format {
	case "", "csv":
		format = dlq.CSV
		file.contentType = "text/csv; charset=utf-8"
		file.name += ".csv"
	case "json":
		format = dlq.JSONLines
		file.contentType = "application/x-ndjson"
		file.name += ".jsonl"
	default:
		return failf(http.StatusBadRequest, "The format must be csv or json.")
	}
	filter, err := b.Filter.parse(r.job.queue)
	if err != nil {
		return err
	}
	t, err := r.job.tasks.add(r.Context(), "export", r.visitor.Name)
	if err != nil {
		return err
	}
	t.run(filter, func(ctx context.Context, request dlq.Request) (*dlq.Result, error) {
		return r.job.queue.Export(ctx, request, dlq.ExportOptions{Format: format, Marked: b.ByteOrderMark}, file)
	})
	switch {
	case t.state == dlq.Done:
		file.begin()
		return nil
	case t.err != nil && !file.begun:
		r.job.tasks.remove(t)
		return t.err
	default:
		// Breaking the connection is the only way left to say that the file is not whole.
		panic(http.ErrAbortHandler)
	}
}

// download holds back its headers until there is something to send, so that an early failure is an ordinary error.
type download struct {
	w                 http.ResponseWriter
	name, contentType string
	begun             bool
}

func (d *download) begin() {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", d.contentType)
		d.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": d.name}))
	}
}

func (d *download) Write(p []byte) (int, error) {
	d.begin()
	if err := http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(writePatience)); err != nil {
		return 0, err
	}
	return d.w.Write(p)
}
