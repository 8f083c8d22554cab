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

// calm is how long all must be well before a stall is over, and how long the others leave the speaker to store its message.
const calm = 4 * time.Second

// stall is what one member knows of the group's.
type stall struct {
	// since is zero unless this member is waiting for something, and waits is then what for.
	since time.Time
	waits []string
	// troubled is when any member was last known to be waiting, and cutOff when the bookkeeping last failed this one.
	troubled, cutOff time.Time
	// told and isSpeaker are as the bookkeeping last had them. The speaker is the oldest member, who speaks for all while that is down.
	told, isSpeaker bool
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
	summary := fmt.Sprintf("For %s a member has been unable to %s.", time.Since(s.since).Round(time.Second), strings.Join(s.waits, ", or to "))
	if redisIsDown {
		summary += " Redis is failing it, and a bad row waits for Redis."
	}
	return Message{Event: stalled, Summary: summary + " Its log has the error."}
}

func (n *Notifier) judgeStall(ctx context.Context, last store.Level, after time.Duration) error {
	s := &n.stall
	members, err := n.Books.Members(ctx, n.DB)
	if err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(m offsets.Member) bool { return !m.Alive() })
	if i := slices.IndexFunc(members, func(m offsets.Member) bool { return m.Joined }); i >= 0 {
		s.isSpeaker = members[i].ID == n.MemberID
	}
	if slices.ContainsFunc(members, func(m offsets.Member) bool { return m.Stall != "" }) {
		s.troubled = time.Now()
	}
	s.told = last.Value > 0
	switch {
	case s.isDue(after) && (s.isSpeaker || time.Since(s.cutOff) >= calm):
		return n.change(ctx, stallSubject, store.Level{Value: 1, Revision: last.Revision}, s.message(n.Member.RedisIsDown()))
	case s.told && time.Since(s.troubled) >= calm:
		return n.endStall(ctx, last)
	}
	return nil
}

func (n *Notifier) endStall(ctx context.Context, last store.Level) error {
	return n.change(ctx, stallSubject, store.Level{Revision: last.Revision}, Message{Event: unstalled, Summary: "No member is waiting for a server any more."})
}

// speakAlone tells of a stall while the bookkeeping cannot.
func (n *Notifier) speakAlone(after time.Duration) {
	s := &n.stall
	s.cutOff = time.Now()
	if !s.isSpeaker || !s.isDue(after) || s.unstored != nil {
		return
	}
	m := s.message(n.Member.RedisIsDown())
	m.stamp(n.Options, time.Now())
	s.unstored = &m
	s.told = true
	for _, c := range n.couriers {
		c.unstored.Store(&m)
	}
}

// storeSpoken puts the message of speakAlone in the outbox. It is leased to this member, whose couriers know what has come of it.
func (n *Notifier) storeSpoken(ctx context.Context) error {
	m := n.stall.unstored
	if m == nil {
		return nil
	}
	err := n.DB.InTx(ctx, func(tx *db.Tx) error {
		if _, err := n.Books.SetLevel(ctx, tx, stallSubject, store.Level{Value: 1, Revision: store.AnyRevision}); err != nil {
			return err
		}
		return n.Books.AddNotification(ctx, tx, store.Notification{ID: m.ID, Body: m.encode(), Deliveries: n.newDeliveries()}, leaseTerm)
	})
	if err == nil {
		n.stall.unstored = nil
		for _, c := range n.couriers {
			c.stored.Store(m)
		}
	}
	return err
}
