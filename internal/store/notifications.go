package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
)

// DeliveryState is how a notification stands with one channel.
type DeliveryState string

// The states of a delivery.
const (
	Waiting   DeliveryState = "pending"
	Delivered DeliveryState = "delivered"
	GivenUp   DeliveryState = "failed"
)

// Delivery is one notification's way to one channel.
type Delivery struct {
	Channel  string        `json:"channel"`
	State    DeliveryState `json:"state"`
	Attempts int64         `json:"attempts"`
	// Error is that of the last attempt.
	Error string `json:"error"`
}

// Notification is an entry of the outbox, which is also the list of what has been said.
type Notification struct {
	// ID is an ActionID, and Body is as the notify package writes it.
	ID, Body string
	// A Draft lacks its causes, and is not delivered yet.
	Draft      bool
	Deliveries []Delivery
}

// Now returns the database's time, which orders notifications whoever makes them.
func Now(ctx context.Context, q db.Querier) (time.Time, error) {
	var now int64
	err := db.Select(ctx, q, db.Into(&now), "SELECT "+q.Dialect().Syntax().NowMillis)
	return time.UnixMilli(now).UTC(), err
}

// AddNotification stores one, unless its id is there. No member can lease it within a term.
func (j Job) AddNotification(ctx context.Context, tx *db.Tx, n Notification, term time.Duration) error {
	err := insertOne(ctx, tx, notifications.InsertIfAbsent(), "?, ?, ?, ?", j.Name, n.ID, db.Flag(n.Draft).Int(), n.Body)
	if err != nil {
		return err
	}
	values := "?, ?, ?, 'pending', 0, 0, " + tx.Dialect().Syntax().NowMillis + " + ?, ''"
	for _, to := range n.Deliveries {
		err := insertOne(ctx, tx, deliveries.InsertIfAbsent(), values, j.Name, n.ID, to.Channel, term.Milliseconds())
		if err != nil {
			return err
		}
	}
	return nil
}

// Drafts returns some, without their deliveries.
func (j Job) Drafts(ctx context.Context, q db.Querier) ([]Notification, error) {
	return j.notifications(ctx, q, db.Query{Where: "draft = 1", OrderBy: "notification_id", Limit: 100})
}

// CompleteDraft replaces the body of a notification that is still a draft.
func (j Job) CompleteDraft(ctx context.Context, q db.Querier, id, body string) error {
	_, err := q.ExecContext(ctx,
		"UPDATE "+nameOf(q, notifications)+" SET draft = 0, body = ? WHERE job = ? AND notification_id = ? AND draft = 1",
		body,
		j.Name, id)
	return err
}

// Notifications returns those before an id, newest first. An empty id is the present.
func (j Job) Notifications(ctx context.Context, q db.Querier, before string, limit int) ([]Notification, error) {
	if before == "" {
		before = "~"
	}
	older := "notification_id < " + db.Literal(q.Dialect(), before)
	found, err := j.notifications(ctx, q, db.Query{Where: older, OrderBy: "notification_id DESC", Limit: limit})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found, db.Select(ctx, q, func(rows *sql.Rows) error {
		var id string
		var d Delivery
		err := rows.Scan(&id, &d.Channel, &d.State, &d.Attempts, &d.Error)
		if i := slices.IndexFunc(found, func(n Notification) bool { return n.ID == id }); i >= 0 {
			found[i].Deliveries = append(found[i].Deliveries, d)
		}
		return err
	}, "SELECT notification_id, channel, state, attempts, error FROM "+nameOf(q, deliveries)+" WHERE job = ? AND "+
		"notification_id BETWEEN ? AND ? ORDER BY channel",
		j.Name, found[len(found)-1].ID, found[0].ID)
}

func (j Job) notifications(ctx context.Context, q db.Querier, query db.Query) (found []Notification, err error) {
	query.Columns = "notification_id, draft, body"
	query.From = nameOf(q, notifications)
	query.Where = "job = " + db.Literal(q.Dialect(), j.Name) + " AND " + query.Where
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		n := Notification{Deliveries: []Delivery{}}
		err := rows.Scan(&n.ID, &n.Draft, &n.Body)
		found = append(found, n)
		return err
	}, q.Dialect().Select(query))
	return found, err
}

// ForgetNotifications removes those made before a time.
func (j Job) ForgetNotifications(ctx context.Context, q db.Querier, before time.Time) error {
	for _, table := range []string{nameOf(q, deliveries), nameOf(q, notifications)} {
		_, err := q.ExecContext(ctx, "DELETE FROM "+table+" WHERE job = ? AND notification_id < ?", j.Name,
			dlq.ActionID(before, ""))
		if err != nil {
			return err
		}
	}
	return nil
}

// Lease is one member's turn at a delivery, whose Attempts include this one.
type Lease struct {
	ID, Body string
	Delivery
	// Overtaken means that the channel has taken a later notification.
	Overtaken bool
}

// DeliveryOrder chooses among a channel's waiting notifications.
type DeliveryOrder uint8

const (
	// Oldest keeps one notification from overtaking another.
	Oldest DeliveryOrder = iota
	// LeastTried finds another to try when the oldest keeps failing.
	LeastTried
)

// LeaseDelivery takes a channel's first waiting notification in an order. It returns nil if that is a draft,
// is another member's, or is not due yet and early is not set.
func (j Job) LeaseDelivery(
	ctx context.Context, q db.Querier, channel string, order DeliveryOrder, term time.Duration, early bool,
) (*Lease, error) {
	now := q.Dialect().Syntax().NowMillis
	lease := &Lease{Delivery: Delivery{Channel: channel, State: Waiting}}
	var draft bool
	var dueIn, freeIn int64
	isOvertaken := `CASE WHEN EXISTS (SELECT 1 FROM ` + nameOf(q, deliveries) + ` later
		WHERE later.job = d.job AND later.channel = d.channel AND later.state = 'delivered'
		AND later.notification_id > d.notification_id) THEN 1 ELSE 0 END`
	query := db.Query{
		Columns: "n.notification_id, n.body, n.draft, d.attempts, " +
			"d.due_at - " + now + ", d.leased_until - " + now + ", " + isOvertaken,
		From: nameOf(q, deliveries) + " d JOIN " + nameOf(q, notifications) + " n " +
			"ON n.job = d.job AND n.notification_id = d.notification_id",
		Where:   "d.job = ? AND d.channel = ? AND d.state = 'pending'",
		OrderBy: "d.notification_id",
		Limit:   1,
	}
	if order == LeastTried {
		query.Where += ` AND d.notification_id > (SELECT MIN(oldest.notification_id) FROM ` + nameOf(q, deliveries) + ` oldest
			WHERE oldest.job = d.job AND oldest.channel = d.channel AND oldest.state = 'pending')`
		query.OrderBy = "d.attempts, d.notification_id"
	}
	scan := db.Into(&lease.ID, &lease.Body, &draft, &lease.Attempts, &dueIn, &freeIn, &lease.Overtaken)
	if err := db.Select(ctx, q, scan, q.Dialect().Select(query), j.Name, channel); err != nil {
		return nil, err
	}
	isReady := lease.ID != "" && !draft
	isLeased := freeIn > 0
	isDue := dueIn <= 0 || early
	if !isReady || isLeased || !isDue {
		return nil, nil
	}
	matched, err := db.Update(ctx, q, "UPDATE "+nameOf(q, deliveries)+" SET attempts = attempts + 1, leased_until = "+now+
		" + ? WHERE job = ? AND notification_id = ? AND channel = ? AND "+
		"attempts = ?", term.Milliseconds(), j.Name, lease.ID, channel, lease.Attempts)
	lease.Attempts++
	if matched == 0 {
		return nil, err
	}
	return lease, nil
}

// EndLease records an attempt's outcome, and when the next may be, unless another member has taken over.
func (j Job) EndLease(ctx context.Context, q db.Querier, l *Lease, wait time.Duration) error {
	_, err := q.ExecContext(
		ctx,
		"UPDATE "+nameOf(q, deliveries)+" SET state = ?, attempts = ?, error = ?, leased_until = 0, due_at = "+q.Dialect().
			Syntax().
			NowMillis+
			" + ? WHERE job = ? AND notification_id = ? AND channel = ? AND attempts <= ?",
		string(l.State),
		l.Attempts,
		db.Storable(l.Error, maxReason),
		wait.Milliseconds(),
		j.Name,
		l.ID,
		l.Channel,
		l.Attempts,
	)
	return err
}
