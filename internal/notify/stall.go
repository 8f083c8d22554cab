package notify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

var stallSubject = store.Subject{Name: "stall"}

// calm is how long all must be well before a stall is over. After an outage of the bookkeeping, it is also how long
// the other members wait for the oldest to store the message that it has sent, so that they do not send a second.
const calm = 4 * time.Second

// stall is what one member knows of the group's.
type stall struct {
	// since is zero unless this member is waiting for something, and waits is then what for.
	since time.Time
	waits []string
	// troubled is when any member was last known to be waiting, and cutOff when the bookkeeping last failed this one.
	troubled, cutOff time.Time
	// told and isOldest are as the bookkeeping last had them. While that is down, only the oldest member reports the
	// stall.
	told, isOldest bool
	// unstored was sent without the bookkeeping.
	unstored *Message
}

func (s *stall) observe(waits []string) {
	s.waits = waits
	if len(waits) == 0 {
		s.since = time.Time{}
		return
	}
	s.troubled = time.Now()
	if s.since.IsZero() {
		s.since = s.troubled
	}
}

// giveUp makes a stall due at once, as the member is about to exit over it.
func (s *stall) giveUp(activity string, lasted time.Duration) {
	s.waits = []string{activity}
	s.since = time.Now().Add(-lasted)
	s.troubled = time.Now()
}

func (s *stall) isDue(after time.Duration) bool {
	return !s.told && !s.since.IsZero() && time.Since(s.since) >= after
}

// message names what is being tried and not how it fails, since a server's error may quote a row.
func (s *stall) message(redisIsDown bool) Message {
	summary := fmt.Sprintf("For %s a member has been unable to %s.", time.Since(s.since).Round(time.Second),
		strings.Join(s.waits, ", or to "))
	if redisIsDown {
		summary += " Redis is failing it, and a bad row waits for Redis."
	}
	return Message{Event: stalled, Summary: summary + " Its log has the error."}
}

func (n *Notifier) judgeStall(ctx context.Context, last store.Level, after time.Duration) error {
	s := &n.stall
	members, err := n.Store.Members(ctx, n.DB)
	if err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(m offsets.Member) bool { return !m.Alive() })
	if i := slices.IndexFunc(members, func(m offsets.Member) bool { return m.Joined }); i >= 0 {
		s.isOldest = members[i].ID == n.MemberID
	}
	if slices.ContainsFunc(members, func(m offsets.Member) bool { return m.Stall != "" }) {
		s.troubled = time.Now()
	}
	s.told = last.Value > 0
	mayReport := s.isOldest || time.Since(s.cutOff) >= calm
	switch {
	case s.isDue(after) && mayReport:
		return n.change(ctx, stallSubject, store.Level{Value: 1, Revision: last.Revision}, s.message(n.Member.RedisIsDown()))
	case s.told && time.Since(s.troubled) >= calm:
		return n.endStall(ctx, last)
	}
	return nil
}

func (n *Notifier) endStall(ctx context.Context, last store.Level) error {
	return n.change(ctx, stallSubject, store.Level{Revision: last.Revision},
		Message{Event: unstalled, Summary: "No member is waiting for a server any more."})
}

// sendWithoutStore tells of a stall while the bookkeeping cannot.
func (n *Notifier) sendWithoutStore(after time.Duration) {
	s := &n.stall
	s.cutOff = time.Now()
	if !s.isOldest || !s.isDue(after) || s.unstored != nil {
		return
	}
	m := s.message(n.Member.RedisIsDown())
	m.stamp(n.Options, time.Now())
	s.unstored = &m
	s.told = true
	for _, c := range n.senders {
		c.unstored.Store(&m)
	}
}

// storeSent puts the message of sendWithoutStore in the outbox. It is leased to this member, whose senders know what
// has come of it.
func (n *Notifier) storeSent(ctx context.Context) error {
	m := n.stall.unstored
	if m == nil {
		return nil
	}
	err := n.DB.InTx(ctx, func(tx *db.Tx) error {
		if _, err := n.Store.SetLevel(ctx, tx, stallSubject, store.Level{Value: 1, Revision: store.AnyRevision}); err != nil {
			return err
		}
		return n.Store.AddNotification(ctx, tx, store.Notification{ID: m.ID, Body: m.encode(), Deliveries: n.newDeliveries()},
			leaseTerm)
	})
	if err == nil {
		n.stall.unstored = nil
		for _, c := range n.senders {
			c.stored.Store(m)
		}
	}
	return err
}
