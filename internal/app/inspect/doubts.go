package inspect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// doubts gathers the sampled values that have two readings, or that their producer seems to have changed.
type doubts struct {
	unsettled []string
	// defaults and negative hold names of fields.
	defaults []string
	negative []string
}

func withName(names []string, name string) []string {
	if len(names) >= maxNamedFields || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

func fieldIn(holder, field string) string { return db.CutChars(field, 64) + " in " + holder }

// addTopic looks at the schemas of one topic's messages.
func (d *doubts) addTopic(topic string, records []*kgo.Record) {
	var defaults []string
	keepsNulls := false
	for _, record := range records {
		found := format.FindDoubts(record.Value)
		keepsNulls = keepsNulls || found.KeepsNulls
		for _, field := range found.Defaults {
			defaults = withName(defaults, fieldIn(topic, field))
		}
		for _, field := range found.Wrapped {
			d.negative = withName(d.negative, fieldIn(topic, field))
		}
	}
	if keepsNulls {
		return
	}
	for _, name := range defaults {
		d.defaults = withName(d.defaults, name)
	}
}

// addOutcome looks at a row that a declared schema or a transform may have refused.
func (d *doubts) addOutcome(outcome pipeline.Outcome) {
	if failure := outcome.Failure; failure != nil && failure.Rejection != nil &&
		errors.Is(failure.Rejection, format.ErrUnsettled) {
		d.unsettled = withName(d.unsettled, outcome.Table+": "+failure.Rejection.Message)
	}
}

func (d *doubts) addColumns(found sqlsink.Doubts, connector string) {
	for _, rejection := range found.Unsettled {
		d.unsettled = withName(d.unsettled, found.Table+": "+rejection.Message)
	}
	if connector != "mysql" && connector != "mariadb" {
		return
	}
	for _, column := range found.Negative {
		d.negative = withName(d.negative, fieldIn(found.Table, column))
	}
}

func (d *doubts) notes() []string {
	var notes []string
	for _, problem := range d.unsettled {
		notes = append(notes, "sampled values would become letters in "+problem)
	}
	if d.defaults != nil {
		notes = append(
			notes,
			fmt.Sprintf("sampled messages hold the default, and never null, for %s. Kafka Connect sends a null as the "+
				"column's default; set value.converter.replace.null.with.default=false "+
				"on the source", strings.Join(d.defaults, ", ")),
		)
	}
	if d.negative != nil {
		notes = append(
			notes,
			fmt.Sprintf("sampled messages hold a negative number for %s. Debezium sends a large BIGINT UNSIGNED "+
				"as one; set bigint.unsigned.handling.mode=precise on the source", strings.Join(d.negative, ", ")),
		)
	}
	return notes
}
