package notify

import (
	"context"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
)

// Truncated adds the message that Kafka has lost what the job had read, in the transaction that records it.
// It needs no Notifier, as a member finds that out before it joins its group.
func Truncated(ctx context.Context, tx *sqldb.Tx, j *job.Job, owner books.Job, truncation books.Truncation) error {
	now, err := books.Now(ctx, tx)
	if err != nil {
		return err
	}
	m := Message{Event: truncated, Summary: truncation.String() + "."}
	m.stamp(j, now)
	notification := books.Notification{ID: m.ID, Body: m.encode()}
	for _, channel := range Channels(j) {
		notification.Deliveries = append(notification.Deliveries, books.Delivery{Channel: channel.Name, State: books.Waiting})
	}
	return owner.AddNotification(ctx, tx, notification, 0)
}
