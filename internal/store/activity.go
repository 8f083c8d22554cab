package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// actionSilence is how long a running action may say nothing before it is taken for interrupted.
const actionSilence = 2 * time.Minute

// Log adds an action unless its id is there, and returns the id. It fills in an empty ID and State.
func (j Job) Log(ctx context.Context, q db.Querier, a dlq.Action) (string, error) {
	now := time.Now()
	if a.ID == "" {
		a.ID = dlq.ActionID(now, rand.Text()[:8])
	}
	if a.State == "" {
		a.State = dlq.Done
	}
	text := func(s string) row.Value { return row.StringValue(db.Storable(s, maxReason)) }
	err := insertValues(ctx, q, activity.InsertIfAbsent(),
		text(j.Name), text(a.ID), text(db.CutChars(a.Who, 255)), text(a.Action), text(a.Selection), text(a.Note),
		text(string(a.State)), text(a.Outcome), intValue(now.UnixMilli()), intValue(now.UnixMilli()),
		intValue(a.Selected), intValue(a.Done), intValue(a.Replayed), intValue(a.Superseded), intValue(a.Failing),
		intValue(a.Skipped), blobValue(a.Payload), blobValue(a.Repair))
	if err != nil {
		return "", fmt.Errorf("write the activity log: %w", err)
	}
	return a.ID, nil
}

// AddTally adds to an action's counts. In the transaction of the work itself, that keeps them exact through a crash.
func (j Job) AddTally(ctx context.Context, q db.Querier, id string, t dlq.Tally) error {
	_, err := q.ExecContext(
		ctx,
		`UPDATE `+nameOf(q, activity)+` SET updated_at = ?, selected = selected + ?, done = done + ?, replayed = replayed + ?,
		superseded = superseded + ?, failing = failing + ?, skipped = skipped + ? WHERE job = ? AND action_id = ?`,
		time.Now().UnixMilli(),
		t.Selected,
		t.Done,
		t.Replayed,
		t.Superseded,
		t.Failing,
		t.Skipped,
		j.Name,
		id,
	)
	return err
}

// Finish records how an action ended.
func (j Job) Finish(ctx context.Context, q db.Querier, id string, state dlq.ActionState, outcome string) error {
	_, err := q.ExecContext(ctx,
		"UPDATE "+nameOf(q, activity)+" SET updated_at = ?, state = ?, outcome = ? WHERE job = ? AND action_id = ?",
		time.Now().UnixMilli(), string(state), db.Storable(outcome, maxReason), j.Name, id)
	return err
}

// Actions returns those before an id, newest first. An empty id is the present.
func (j Job) Actions(ctx context.Context, q db.Querier, before string, limit int) ([]dlq.Action, error) {
	if before == "" {
		before = "~"
	}
	older := "action_id < " + db.Literal(q.Dialect(), before)
	return j.actions(ctx, q, db.Query{Where: older, OrderBy: "action_id DESC", Limit: limit})
}

// LastAction returns the id of the latest action of a kind other than one, or "".
func (j Job) LastAction(ctx context.Context, q db.Querier, action, except string) (id string, err error) {
	query := "SELECT COALESCE(MAX(action_id), '') FROM " + nameOf(q, activity) +
		" WHERE job = ? AND action = ? AND action_id <> ?"
	err = db.Select(ctx, q, db.Into(&id), query, j.Name, action, except)
	return id, err
}

// ActionsByID returns those of the ids that there are.
func (j Job) ActionsByID(ctx context.Context, q db.Querier, ids ...string) (map[string]dlq.Action, error) {
	actions, err := j.actions(ctx, q, db.Query{Where: "action_id IN " + db.List(q.Dialect(), ids)})
	byID := make(map[string]dlq.Action, len(actions))
	for _, a := range actions {
		byID[a.ID] = a
	}
	return byID, err
}

func (j Job) actions(ctx context.Context, q db.Querier, query db.Query) ([]dlq.Action, error) {
	query.Columns = `action_id, who, action, selection, note, state, outcome, started_at, updated_at,
		selected, done, replayed, superseded, failing, skipped`
	query.From = nameOf(q, activity)
	query.Where = "job = " + db.Literal(q.Dialect(), j.Name) + " AND " + query.Where
	actions := []dlq.Action{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var a dlq.Action
		var started, updated int64
		err := rows.Scan(&a.ID, &a.Who, &a.Action, &a.Selection, &a.Note, &a.State, &a.Outcome, &started, &updated,
			&a.Selected, &a.Done, &a.Replayed, &a.Superseded, &a.Failing, &a.Skipped)
		a.Started = time.UnixMilli(started).UTC()
		a.Updated = time.UnixMilli(updated).UTC()
		if a.State == dlq.Running && time.Since(a.Updated) > actionSilence {
			a.State = dlq.Interrupted
		}
		actions = append(actions, a)
		return err
	}, q.Dialect().Select(query))
	return actions, err
}

// Payload returns what an action put in the place of a letter's message.
func (j Job) Payload(ctx context.Context, q db.Querier, id string) (payload []byte, err error) {
	err = db.Select(ctx, q, db.Into(&payload),
		"SELECT payload FROM "+nameOf(q, activity)+" WHERE job = ? AND action_id = ?",
		j.Name, id)
	return payload, err
}

// ForgetPayloads erases the payloads and repairs that no letter or history refers to any more.
func (j Job) ForgetPayloads(ctx context.Context, q db.Querier) error {
	finished := " WHERE job = ? AND state <> 'running' AND "
	_, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, activity)+" SET payload = NULL"+finished+
		"payload IS NOT NULL AND action_id NOT IN (SELECT action_id FROM "+nameOf(q, attemptsTable)+")", j.Name)
	if err != nil {
		return err
	}
	_, err = q.ExecContext(ctx, "UPDATE "+nameOf(q, activity)+" SET repair = NULL"+finished+
		"repair IS NOT NULL AND action_id NOT IN (SELECT action_id FROM "+nameOf(q, lettersTable)+
		" WHERE job = ? AND status = 'replayed')", j.Name, j.Name)
	return err
}
