package conformance

import (
	"testing"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

func testTransformState(t *testing.T, f fixture) {
	ctx := t.Context()
	state := store.TransformState{Job: f.job.Name}
	type cells = map[chain.StateKey]chain.Cell
	save := func(changes cells) { f.commit(t, func(tx *db.Tx) error { return state.Save(ctx, tx, changes) }) }
	keyOf := func(key string) chain.StateKey { return chain.StateKey{Topic: first.Topic, Name: "sum", Key: key} }
	kept, removed, expired := keyOf("kept"), keyOf("removed"), keyOf("expired")
	load := func() cells { return get(state.Loader(f.pool)(ctx, []chain.StateKey{kept, removed, expired}))(t) }

	save(cells{kept: {Value: []byte("1")}, removed: {Value: []byte("2")}, expired: {Value: []byte("3"), Expires: 1}})
	save(cells{kept: {Value: []byte{0, 0xff}}, removed: {}})
	equal(t, get(state.Expire(ctx, f.pool))(t), false)
	equal(t, get(db.Exists(ctx, f.pool, f.table("spillway_state"), "expires_at = 1"))(t), false)
	equal(t, load(), cells{kept: {Value: []byte{0, 0xff}}})

	watermark := keyOf("")
	save(cells{
		watermark:      {Due: 15, Value: []byte("w")},
		keyOf("early"): {Due: 10, Value: []byte("early"), IsWindow: true},
		keyOf("late"):  {Due: 20, Value: []byte("late"), IsWindow: true},
	})
	marks := get(state.Watermarks(ctx, f.pool))(t)
	equal(t, marks, []store.Watermark{{StateKey: watermark, At: 15, Earliest: 10, Latest: 20}})
	closed := get(state.Closed(ctx, f.pool, marks[0], 10))(t)
	equal(t, len(closed), 1)
	equal(t, closed[0].Content, []byte("early"))

	equal(t, get(state.Partitions(ctx, f.pool, first.Topic, 2))(t), 2)
	equal(t, get(state.Partitions(ctx, f.pool, first.Topic, 3))(t), 2)
	f.commit(t, func(tx *db.Tx) error { return state.Drop(ctx, tx, []kafka.Partition{first}) })
	equal(t, load(), cells{})
	equal(t, get(state.Partitions(ctx, f.pool, first.Topic, 3))(t), 3)
}

func testNotifications(t *testing.T, f fixture) {
	ctx := t.Context()
	for _, id := range []string{"1", "2"} {
		n := store.Notification{ID: id, Body: id, Draft: id == "1", Deliveries: []store.Delivery{{Channel: "hook"}}}
		f.commit(t, func(tx *db.Tx) error { return f.job.AddNotification(ctx, tx, n, 0) })
	}
	lease := func(order store.DeliveryOrder, early bool) *store.Lease {
		return get(f.job.LeaseDelivery(ctx, f.pool, "hook", order, time.Minute, early))(t)
	}

	equal(t, lease(store.Oldest, false), nil) // a draft holds up the channel
	equal(t, len(get(f.job.Drafts(ctx, f.pool))(t)), 1)
	must(t, f.job.CompleteDraft(ctx, f.pool, "1", "whole"))
	oldest := lease(store.Oldest, false)
	waiting := store.Delivery{Channel: "hook", State: store.Waiting, Attempts: 1}
	equal(t, oldest, &store.Lease{ID: "1", Body: "whole", Delivery: waiting})
	equal(t, lease(store.Oldest, true), nil) // another member has it

	must(t, f.job.EndLease(ctx, f.pool, oldest, time.Hour))
	equal(t, lease(store.Oldest, false), nil) // it is not due
	later := lease(store.LeastTried, false)
	later.State = store.Delivered
	must(t, f.job.EndLease(ctx, f.pool, later, 0))
	equal(t, lease(store.Oldest, true).Overtaken, true)

	equal(t, get(f.job.Notifications(ctx, f.pool, "", 1))(t),
		[]store.Notification{{ID: "2", Body: "2", Deliveries: []store.Delivery{later.Delivery}}})
}

func testLevels(t *testing.T, f fixture) {
	subject := store.Subject{Name: "SINK", Table: "orders"}
	set := func(level store.Level) (won bool) {
		f.commit(t, func(tx *db.Tx) (err error) {
			won, err = f.job.SetLevel(t.Context(), tx, subject, level)
			return err
		})
		return won
	}
	equal(t, set(store.Level{Value: 1}), true)
	equal(t, set(store.Level{Value: 2}), false) // by a member that read the level before that change
	equal(t, set(store.Level{Value: 3, Revision: store.AnyRevision}), true)
	level := get(f.job.Levels(t.Context(), f.pool))(t)[subject]
	equal(t, level, store.Level{Value: 3, Revision: 2, Held: level.Held})
}

func testSink(t *testing.T, f fixture) {
	ctx := t.Context()
	s := store.Sink{Job: f.job.Name}
	orders := row.TableName{Name: "orders"}
	must(t, s.MarkPrepared(ctx, f.pool, sink.PreparedTable{Name: orders, Created: true}))
	must(t, s.MarkPrepared(ctx, f.pool, sink.PreparedTable{Name: orders, FoundIn: "shop"}))
	equal(t, get(s.PreparedTables(ctx, f.pool))(t), []sink.PreparedTable{{Name: orders, FoundIn: "shop", Created: true}})

	must(t, s.SetSource(ctx, f.pool, orders, "east.orders"))
	must(t, s.SetSource(ctx, f.pool, orders, "west.orders"))
	equal(t, get(s.SourceOf(ctx, f.pool, orders))(t), "east.orders")

	f.commit(t, func(tx *db.Tx) error {
		for i, exclusive := range []bool{false, false, true} {
			must(t, s.Lock(ctx, tx, []int64{2, 1, 2}, exclusive, i > 0))
		}

		deletes := get(s.OpenDeletes(ctx, tx, "orders", time.Hour))(t)
		equal(t, deletes.IsEmpty(), true)
		newer := &sink.Delete{Version: "2", From: second, FoundRow: true}
		must(t, deletes.Save(ctx, map[string]*sink.Delete{"a": {Version: "1"}, "b": {Version: "1"}}))
		must(t, deletes.Save(ctx, map[string]*sink.Delete{"a": newer}))
		must(t, deletes.Forget(ctx, []string{"b"}))
		equal(t, get(deletes.Load(ctx, []string{"a", "b"}))(t), map[string]*sink.Delete{"a": newer})
		get(s.OpenDeletes(ctx, tx, "orders", -time.Hour))(t) // under which every delete has expired
		equal(t, len(get(deletes.Load(ctx, []string{"a"}))(t)), 0)

		moved := s.MovedValues("row")
		must(t, moved.Save(ctx, tx, map[string][]byte{"body": []byte("first")}, time.Hour))
		must(t, moved.Save(ctx, tx, map[string][]byte{"body": []byte("second")}, time.Hour))
		equal(t, get(moved.Load(ctx, tx))(t), map[string][]byte{"body": []byte("first")})
		must(t, moved.Forget(ctx, tx))
		equal(t, len(get(moved.Load(ctx, tx))(t)), 0)

		id := store.SourceID{Partition: first, Table: "shop.orders"}
		for _, offset := range []int64{1, 2} {
			must(t, f.job.SaveMark(ctx, tx, &store.Mark{SourceID: id, Offset: offset}))
			must(t, f.job.SaveSources(ctx, tx, map[store.SourceID]*store.Source{id: {Since: offset}}))
		}
		equal(t, get(f.job.Marks(ctx, tx, []string{first.Topic}))(t).Find(first.Topic, id.Table).Offset, 2)
		equal(t, get(f.job.Sources(ctx, tx))(t)[id].Since, 2)
		return nil
	})
}
