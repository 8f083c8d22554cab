package dlq

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// quotedRow finds, in the reason for a pause or a halt, the row before which the job stopped. Its error follows.
var quotedRow = regexp.MustCompile(`(\S+ offset \d+)(?: row \d+)?: [A-Z_]+: `)

// idInText finds the ids in a logged selection.
var idInText = regexp.MustCompile(idForm)

// findNotes returns the entries of the activity log that may quote the messages, as they are to be.
func (e *eraser) findNotes(ctx context.Context) ([]Action, error) {
	about := map[string]bool{}
	for prefix, messages := range e.byPrefix() {
		partition, known := e.partitions[prefix]
		if !known {
			continue
		}
		actions, err := e.Store.ActionsAt(ctx, e.DB, partition, offsetsOf(messages))
		if err != nil {
			return nil, err
		}
		for _, action := range actions {
			about[action] = true
		}
	}
	editReason := e.reasonEditor()
	var edited []Action
	err := e.Store.EachNote(ctx, e.DB, func(a Action) {
		isAbout := about[a.ID] || slices.ContainsFunc(idInText.FindAllString(a.Selection, -1), e.isErased) ||
			e.search.isIn(a.Note, string(a.Payload), string(a.Repair), payloadOf(a.Repair))
		note := editReason(a.Note)
		takesNote := a.Action == ActionIgnore || a.Action == ActionReplay
		hasOwnWords := note != "" && note != ForcedNote
		if isAbout && takesNote && hasOwnWords {
			note = ErasedText
		}
		outcome := a.Outcome
		if a.State == Failed && a.Action != ActionErase && (isAbout || e.search.isIn(outcome)) {
			outcome, _, _ = strings.Cut(outcome, "; ") // the counts come first, and then the error
		}
		if note != a.Note || outcome != a.Outcome {
			edited = append(edited, Action{ID: a.ID, State: a.State, Note: note, Outcome: outcome})
		}
	})
	return edited, err
}

// payloadOf returns the replacement in an action's Repair, which is JSON and so has it in base64.
func payloadOf(repair []byte) string {
	var stored struct {
		Payload []byte `json:"payload"`
	}
	_ = json.Unmarshal(repair, &stored) // most actions have none
	return string(stored.Payload)
}

// reasonEditor returns what takes the error of an erased row out of the reason for a pause or a halt.
func (e *eraser) reasonEditor() func(string) string {
	places := map[string]bool{}
	for message := range e.messages {
		places[fmt.Sprintf("%s offset %d", e.partitions[prefixOf(message)], OffsetOf(message))] = true
	}
	return func(reason string) string {
		found := quotedRow.FindStringSubmatchIndex(reason)
		if found != nil && (places[reason[found[2]:found[3]]] || e.search.isIn(reason[found[1]:])) {
			return reason[:found[1]] + ErasedText
		}
		return reason
	}
}

func (e *eraser) cleanNotes(ctx context.Context) error {
	edited, err := e.findNotes(ctx)
	if err != nil {
		return err
	}
	for _, action := range edited {
		if err := e.Store.ReplaceNote(ctx, e.DB, action); err != nil {
			return fmt.Errorf("write the activity log: %w", err)
		}
		e.report.cleaned("the activity log", 1)
	}
	return e.Store.EditStopReasons(ctx, e.DB, e.reasonEditor())
}
