package notify

import (
	"context"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// Truncated adds the message that Kafka has lost what the job had read, in the transaction that records it.
// It needs no Notifier, as a member finds that out before it joins its group.
func Truncated(ctx context.Context, tx *db.Tx, options *Options, owner store.Job, truncation offsets.Truncation) error {
	return announce(ctx, tx, options, owner, Message{Event: truncated, Summary: truncation.String() + "."})
}

// LostCommits adds the message that the job goes on after its database has lost commits.
func LostCommits(ctx context.Context, tx *db.Tx, options *Options, lost *offsets.LostCommitsError) error {
	text := lost.Announcement()
	m := Message{Event: lostCommits, Summary: strings.ToUpper(text[:1]) + text[1:] + "."}
	return announce(ctx, tx, options, store.Job{Name: options.JobName}, m)
}

// SchemaChanged adds the message that the job has made or altered a table, if the job file asks for those.
func SchemaChanged(ctx context.Context, tx *db.Tx, options *Options, change sink.TableChange) error {
	if !options.SchemaChanges {
		return nil
	}
	m := Message{Event: schemaChanged, Summary: change.Summary, Table: change.Table.String()}
	return announce(ctx, tx, options, store.Job{Name: options.JobName}, m)
}

// Differs adds the message that the job has found a table to differ from its topic.
func Differs(ctx context.Context, tx *db.Tx, options *Options, table, summary string) error {
	return announce(
		ctx,
		tx,
		options,
		store.Job{Name: options.JobName},
		Message{Event: differs, Summary: summary, Table: table},
	)
}

func announce(ctx context.Context, tx *db.Tx, options *Options, owner store.Job, m Message) error {
	now, err := store.Now(ctx, tx)
	if err != nil {
		return err
	}
	m.stamp(options, now)
	notification := store.Notification{ID: m.ID, Body: m.encode()}
	for _, channel := range Channels(options) {
		notification.Deliveries = append(notification.Deliveries, store.Delivery{Channel: channel.Name, State: store.Waiting})
	}
	return owner.AddNotification(ctx, tx, notification, 0)
}
