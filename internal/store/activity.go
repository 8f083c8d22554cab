package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// ActionState is how far an action has come.
type ActionState string

// The states of an action. One that is Interrupted was running when its process was last heard from.
const (
	Running     ActionState = "running"
	Done        ActionState = "done"
	Cancelled   ActionState = "cancelled"
	Failed      ActionState = "failed"
	Interrupted ActionState = "interrupted"
)

// TheJob is who does what a job does by itself.
const TheJob = "the job"

// actionSilence is how long a running action may say nothing before it is taken for interrupted.
const actionSilence = 2 * time.Minute

// Tally counts the letters of an action.
type Tally struct {
	Selected int64 `json:"selected"`
	// Done are those that the action has dealt with. For a replay it is the sum of the other four.
	Done       int64 `json:"done"`
	Replayed   int64 `json:"replayed"`
	Superseded int64 `json:"superseded"`
	Failing    int64 `json:"failing"`
	// Skipped could not be tried, and are unchanged.
	Skipped int64 `json:"skipped"`
}

// Add adds another's counts.
func (t *Tally) Add(other Tally) {
	t.Selected += other.Selected
	t.Done += other.Done
	t.Replayed += other.Replayed
	t.Superseded += other.Superseded
	t.Failing += other.Failing
	t.Skipped += other.Skipped
}

// Action is an entry of the activity log.
type Action struct {
	ID        string `json:"id"`
	Who       string `json:"who"`
	Action    string `json:"action"`
	Selection string `json:"selection"`
	// Note is a reason or a repair.
	Note    string      `json:"note"`
	State   ActionState `json:"state"`
	Outcome string      `json:"outcome"`
	Started time.Time   `json:"started"`
	Updated time.Time   `json:"updated"`
	Tally
	// Payload is what a letter's message was replaced by. Only Payload reads it back.
	Payload []byte `json:"-"`
}

// ActionID returns an id that sorts by time.
func ActionID(at time.Time, suffix string) string {
	return fmt.Sprintf("%012x-%.19s", at.UnixMilli(), suffix)
}

// Log adds an action unless its id is there, and returns the id. It fills in an empty ID and State.
func (j Job) Log(ctx context.Context, q db.Querier, a Action) (string, error) {
	now := time.Now()
	if a.ID == "" {
		a.ID = ActionID(now, rand.Text()[:8])
	}
	if a.State == "" {
		a.State = Done
	}
	text := func(s string) row.Value { return row.StringValue(db.Storable(s, maxReason)) }
	number := row.IntValue
	payload := row.NullValue()
	if a.Payload != nil {
		payload = row.BytesValue(a.Payload)
	}
	insert := db.NewInsert(q, activity.Name, activity.ColumnNames(), q.Dialect().OnConflict(activity.PrimaryKey, nil))
	err := insert.Add(ctx, text(j.Name), text(a.ID), text(db.CutChars(a.Who, 255)), text(a.Action), text(a.Selection), text(a.Note),
		text(string(a.State)), text(a.Outcome), number(now.UnixMilli()), number(now.UnixMilli()),
		number(a.Selected), number(a.Done), number(a.Replayed), number(a.Superseded), number(a.Failing), number(a.Skipped), payload)
	if err == nil {
		err = insert.Flush(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("write the activity log: %w", err)
	}
	return a.ID, nil
}

// Count adds to an action's counts. In the transaction of the work itself, that keeps them exact through a crash.
func (j Job) Count(ctx context.Context, q db.Querier, id string, t Tally) error {
	_, err := q.ExecContext(ctx, `UPDATE spillway_activity SET updated_at = ?, selected = selected + ?, done = done + ?, replayed = replayed + ?,
		superseded = superseded + ?, failing = failing + ?, skipped = skipped + ? WHERE job = ? AND action_id = ?`,
		time.Now().UnixMilli(), t.Selected, t.Done, t.Replayed, t.Superseded, t.Failing, t.Skipped, j.Name, id)
	return err
}

// Finish records how an action ended.
func (j Job) Finish(ctx context.Context, q db.Querier, id string, state ActionState, outcome string) error {
	_, err := q.ExecContext(ctx, "UPDATE spillway_activity SET updated_at = ?, state = ?, outcome = ? WHERE job = ? AND action_id = ?",
		time.Now().UnixMilli(), string(state), db.Storable(outcome, maxReason), j.Name, id)
	return err
}

// Actions returns those before an id, newest first. An empty id is the present.
func (j Job) Actions(ctx context.Context, q db.Querier, before string, limit int) ([]Action, error) {
	if before == "" {
		before = "~"
	}
	return j.actions(ctx, q, fmt.Sprintf("action_id < %s ORDER BY action_id DESC LIMIT %d", db.Literal(q.Dialect(), before), limit))
}

// ActionsByID returns those of the ids that there are.
func (j Job) ActionsByID(ctx context.Context, q db.Querier, ids ...string) (map[string]Action, error) {
	actions, err := j.actions(ctx, q, "action_id IN "+db.List(q.Dialect(), ids))
	byID := make(map[string]Action, len(actions))
	for _, a := range actions {
		byID[a.ID] = a
	}
	return byID, err
}

func (j Job) actions(ctx context.Context, q db.Querier, condition string) ([]Action, error) {
	actions := []Action{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var a Action
		var started, updated int64
		err := rows.Scan(&a.ID, &a.Who, &a.Action, &a.Selection, &a.Note, &a.State, &a.Outcome, &started, &updated,
			&a.Selected, &a.Done, &a.Replayed, &a.Superseded, &a.Failing, &a.Skipped)
		a.Started = time.UnixMilli(started).UTC()
		a.Updated = time.UnixMilli(updated).UTC()
		if a.State == Running && time.Since(a.Updated) > actionSilence {
			a.State = Interrupted
		}
		actions = append(actions, a)
		return err
	}, `SELECT action_id, who, action, selection, note, state, outcome, started_at, updated_at, selected, done, replayed, superseded, failing, skipped
		FROM spillway_activity WHERE job = `+db.Literal(q.Dialect(), j.Name)+" AND "+condition)
	return actions, err
}

// Payload returns an action's.
func (j Job) Payload(ctx context.Context, q db.Querier, id string) (payload []byte, err error) {
	err = db.Select(ctx, q, db.Into(&payload), "SELECT payload FROM spillway_activity WHERE job = ? AND action_id = ?", j.Name, id)
	return payload, err
}

// ForgetPayloads erases the payloads that no letter's history refers to any more.
func (j Job) ForgetPayloads(ctx context.Context, q db.Querier) error {
	_, err := q.ExecContext(ctx, `UPDATE spillway_activity SET payload = NULL WHERE job = ? AND payload IS NOT NULL AND state <> 'running'
		AND action_id NOT IN (SELECT action_id FROM spillway_attempts)`, j.Name)
	return err
}
