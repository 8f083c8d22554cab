package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var sessionSpec = transforms.Spec[sessionOptions]{
	Name:    "Session",
	Summary: "Groups the rows of each key into sessions, and adds the session's id to each row. A long gap in time starts a new session.",
	New:     newSession,
	Examples: []transforms.Example{{
		Summary: "A row within the gap continues the session",
		Options: `key_field = user, time_field = at, gap = 30m`,
		Earlier: []string{`{"user":"ann","at":"2026-01-01T10:00:00Z"}`},
		Input:   `{"user":"ann","at":"2026-01-01T10:30:00Z"}`,
		Output:  []string{`{"user":"ann","at":"2026-01-01T10:30:00Z","session_id":"ann-1767261600000","session_position":2}`},
	}, {
		Summary: "A longer gap starts another",
		Options: `key_field = user, time_field = at, gap = 30m`,
		Earlier: []string{`{"user":"ann","at":"2026-01-01T10:00:00Z"}`},
		Input:   `{"user":"ann","at":"2026-01-01T11:00:00Z"}`,
		Output:  []string{`{"user":"ann","at":"2026-01-01T11:00:00Z","session_id":"ann-1767265200000","session_position":1}`},
	}, {
		Summary:   "A row of a session that has closed is rejected",
		Options:   `key_field = user, time_field = at, gap = 30m`,
		Earlier:   []string{`{"user":"ann","at":"2026-01-01T10:00:00Z"}`},
		Input:     `{"user":"ann","at":"2026-01-01T09:00:00Z"}`,
		Rejection: "RULE_ERROR: the row is late: it is more than the gap before its key's session",
	}},
}

type sessionOptions struct {
	stateOptions
	TimeField string        `key:"time_field" help:"the field with the row's time. By default, the timestamp of the Kafka message is used"`
	Gap       time.Duration `key:"gap" required:"true" min:"1ms" help:"the longest time between two rows of one session"`
	ID        string        `key:"id_field" default:"session_id" help:"the new field for the session's id. The id is the key, followed by the time of the session's first row in milliseconds"`
	Position  string        `key:"position_field" default:"session_position" help:"the new field for the row's position in the session, counted from 1"`
	Lifetime  time.Duration `key:"lifetime" default:"7d" min:"0s" help:"how long a session is remembered after its last row. 0s means forever"`
}

func newSession(options sessionOptions, env transforms.Env) (transforms.Transform, error) {
	if options.Lifetime > 0 && options.Lifetime < options.Gap {
		return nil, badOption("lifetime", "must be at least the gap")
	}
	s := sessions{options.keep(options.Lifetime), options, env.Coercer}
	s.spec.NoReplay = "its place in its session has been given to later rows"
	return s, checkOutputs([]fieldName{{"id_field", options.ID}, {"position_field", options.Position}})
}

type sessions struct {
	stateful
	options sessionOptions
	coercer row.Coercer
}

// session has times in milliseconds. First is that of the row that began it.
type session struct {
	First    int64 `json:"first"`
	Earliest int64 `json:"earliest"`
	Latest   int64 `json:"latest"`
	Rows     int64 `json:"rows"`
}

func (s sessions) Bind(in *row.Schema) (transforms.Step, error) {
	key, err := fieldName{"key_field", s.options.KeyField}.find(in)
	if err != nil {
		return transforms.Step{}, err
	}
	clock, err := findEventTime(s.options.TimeField, in, s.coercer)
	output, positions := extend(in,
		[]row.Field{{Name: s.options.ID, Type: stringType}, {Name: s.options.Position, Type: row.Type{Kind: row.Int}}})
	gap := s.options.Gap.Milliseconds()
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		if in.Change.Retracts() {
			addCopy(in, out)
			return nil
		}
		at, rejection := clock.of(in, out)
		if rejection != nil {
			return rejection
		}
		var current session
		switch found, err := recall(out.State(), "", &current); {
		case err != nil:
			return err
		case !found || at-current.Latest > gap:
			current = session{First: at, Earliest: at, Latest: at}
		case current.Earliest-at > gap:
			return row.Reject(row.RuleError, clock.name(), "the row is late: it is more than the gap before its key's session")
		}
		current.Earliest = min(current.Earliest, at)
		current.Latest = max(current.Latest, at)
		current.Rows++
		stored, err := json.Marshal(current)
		out.State().Set("", stored)
		values := addCopy(in, out)
		values[positions[0]] = row.StringValue(fmt.Sprint(in.At(key.position).Text(), "-", current.First))
		values[positions[1]] = row.IntValue(current.Rows)
		return err
	}}, err
}
