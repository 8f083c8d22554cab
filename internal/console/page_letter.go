package console

import (
	"net/http"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/console/i18n"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
)

// maxShownPayload is in characters. The editor and the API have all of a longer one.
const maxShownPayload = 20_000

type letterView struct {
	frame
	Letter *dlq.Detail
	Lines  []payloadLine
	Cut    bool
	// IsEncoded is set for a message whose decimals and dates may not be as people write them.
	IsEncoded bool
	// Schema is empty unless the message has Kafka Connect's envelope. Lines are then only its payload.
	Schema string
}

func (v letterView) CanRepair() bool {
	return v.Visitor.IsOperator() && isReplayable(v.Letter.Status) && !v.Letter.IsErased()
}

func isReplayable(status dlq.Status) bool { return status != dlq.Replayed && status != dlq.RolledBack }

func (c *Console) letterPage(w http.ResponseWriter, r *request) error {
	return c.showLetter(w, r, "letter")
}

// letterDetail is the part of the page that a row of the queue expands to.
func (c *Console) letterDetail(w http.ResponseWriter, r *request) error {
	return c.showLetter(w, r, "detail")
}

func (c *Console) showLetter(w http.ResponseWriter, r *request, template string) error {
	letter, err := r.job.queue.Show(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	payload, schema := splitEnvelope(dlq.Readable(letter.Payload))
	shown := db.CutChars(payload, maxShownPayload)
	lines := payloadLines(shown)
	decoding := r.job.Source.Feeds[r.job.Source.FeedOf(letter.Topic)].Format
	markRow(lines, &letter.Entry, decoding.HasChanges())
	return render(w, r, http.StatusOK, template, letterView{
		frame: c.frame(r, "Letter").inTab("queue"), Letter: letter, Lines: lines, Cut: shown != payload,
		Schema:    db.CutChars(schema, maxShownPayload),
		IsEncoded: schema != "" || decoding.Name == format.DebeziumJSON || decoding.Debezium.Flattening == format.Flattened,
	})
}

// translateHint marks the code before it fills in the values, so that the backticks of a name or a statement stay.
func translateHint(language i18n.Language, hint dlq.Hint) (spans []textSpan) {
	for i, sentence := range hint.Sentences {
		if i > 0 {
			spans = append(spans, textSpan{Text: " "})
		}
		for _, span := range codeSpans(language.Text(sentence.Text)) {
			span.Text = language.Fill(span.Text, sentence.Values...)
			spans = append(spans, span)
		}
	}
	return spans
}
