package replay

import (
	"context"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/row"
)

// Limits on what a dry run shows, in letters and in characters of a value.
const (
	maxPreviews     = 100
	maxPreviewValue = 200
)

// preview adds a round's letters to the result of a dry run, each with its row before and after the repair.
func (w *worker) preview(ctx context.Context, done *round) error {
	result := &w.action.Result
	if !w.showsRows || len(result.Previews) == maxPreviews {
		return nil
	}
	original := newRereader(w.replayer.rereader.repair, nil, Params{})
	for _, c := range done.candidates[:min(len(done.candidates), maxPreviews-len(result.Previews))] {
		before, err := original.unrepaired(ctx, c.Letter)
		if err != nil {
			return err
		}
		p := dlq.Preview{
			ID: c.ID, Table: c.TablePath, Partition: c.Partition.Number, Offset: c.Offset, Outcome: done.outcomeOf(c.ID),
			Fields: []dlq.PreviewField{},
		}
		for i, after := range c.sources {
			if namesIn(after.Row) == nil && after.Rejection != nil {
				continue // its error says why it cannot be read
			}
			var was row.Row
			if i < len(before) {
				was = before[i].Row
			}
			p.Fields = append(p.Fields, compareRows(was, after.Row)...)
		}
		result.Previews = append(result.Previews, p)
	}
	return nil
}

func (d *round) outcomeOf(id string) string {
	switch {
	case slices.Contains(d.filtered, id):
		return "filtered"
	case slices.Contains(d.replayed, id):
		return "replayed"
	case slices.Contains(d.superseded, id):
		return "superseded"
	case slices.Contains(d.skipped, id):
		return "skipped"
	default:
		return "failing"
	}
}

// unrepaired returns a letter's source rows as its own message has them, or none if that is gone. They are good until
// the next call.
func (r *rereader) unrepaired(ctx context.Context, l *dlq.Letter) ([]format.Decoded, error) {
	switch {
	case l.Original == nil:
		return nil, nil
	case l.SourceRows == dlq.TotalRows:
		return format.New(format.Config{Name: format.JSON}).Decode(l.Original.Value, nil), nil
	}
	r.reader.EndBatch()
	decoded, err := r.reader.Decode(ctx, r.repair.job.Pipeline.Source.FeedOf(l.Partition.Topic), l.Record())
	return r.own(l, decoded), err
}

// compareRows lists the fields that either row has. A row that could not be decoded has none.
func compareRows(before, after row.Row) (fields []dlq.PreviewField) {
	var names []string
	for _, name := range slices.Concat(namesIn(before), namesIn(after)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		was := jsonOf(before, name)
		is := jsonOf(after, name)
		if was != "" || is != "" {
			fields = append(fields, dlq.PreviewField{Name: name, Before: shorten(was), After: shorten(is), Changed: was != is})
		}
	}
	return fields
}

func namesIn(r row.Row) []string {
	if r.Schema == nil || len(r.Values) < r.Schema.Len() {
		return nil
	}
	return r.Schema.Names()
}

// jsonOf is empty for a field that the row does not have.
func jsonOf(r row.Row, name string) string {
	value := r.At(slices.Index(namesIn(r), name))
	if value.Kind() == row.Absent {
		return ""
	}
	return dlq.Readable(string(value.AppendJSON(nil)))
}

func shorten(text string) string {
	if cut := db.CutChars(text, maxPreviewValue); cut != text {
		return cut + "…"
	}
	return text
}
