package console

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
)

// maxShownPayload is in characters. The editor and the API have all of a longer one.
const maxShownPayload = 20_000

type letterView struct {
	frame
	Letter *dlq.Detail
	Lines  []payloadLine
	Cut    bool
}

func (v letterView) CanRepair() bool {
	return v.Visitor.IsOperator() && v.Letter.Status != dlq.Replayed && !v.Letter.IsErased()
}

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
	shown := db.CutChars(letter.Payload, maxShownPayload)
	return render(w, r, http.StatusOK, template, letterView{
		frame: c.frame(r, "Letter").inTab("queue"), Letter: letter,
		Lines: payloadLines(shown, strings.Split(letter.Field, ",")), Cut: shown != letter.Payload,
	})
}

// payloadLine is a line of a payload, split after its JSON key if it has one.
type payloadLine struct {
	Key, Rest string
	AtFault   bool
}

var leadingKey = regexp.MustCompile(`^ *"((?:[^"\\]|\\.)*)":`)

// payloadLines indents JSON, which changes no value's spelling, and marks the fields at fault.
func payloadLines(payload string, faults []string) []payloadLine {
	if payload == "" {
		return nil
	}
	var indented bytes.Buffer
	// Deep nesting grows with the square of its depth when indented.
	tooDeep := strings.Count(payload, "[")+strings.Count(payload, "{") > 500
	if tooDeep || json.Indent(&indented, []byte(payload), "", "  ") != nil {
		return []payloadLine{{Rest: payload}}
	}
	var lines []payloadLine
	for text := range strings.SplitSeq(strings.TrimSpace(indented.String()), "\n") {
		line := payloadLine{Rest: text}
		if key := leadingKey.FindStringSubmatch(text); key != nil {
			isKey := func(field string) bool { return field != "" && strings.EqualFold(field, key[1]) }
			line = payloadLine{Key: key[0], Rest: text[len(key[0]):], AtFault: slices.ContainsFunc(faults, isKey)}
		}
		lines = append(lines, line)
	}
	return lines
}
