package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// The kinds of row in spillway_state. Due is a window's end, a watermark's time, or a topic's number of partitions.
const (
	itemKind = iota
	windowKind
	watermarkKind
	topicKind
)

const idsPerStatement = 1000

// TransformState holds what one job's transforms remember. Whoever writes a partition's state must hold its position.
type TransformState struct{ Job string }

func stateID(key chain.StateKey) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %q", key.Topic, key.Partition, key.Name, key.Key, key.Item))
	return hex.EncodeToString(sum[:16])
}

// Loader reads items that have not expired.
func (s TransformState) Loader(q db.Querier) pipeline.Load {
	return func(ctx context.Context, keys []chain.StateKey) (map[chain.StateKey]chain.Cell, error) {
		found := map[chain.StateKey]chain.Cell{}
		for chunk := range slices.Chunk(keys, idsPerStatement) {
			byID := make(map[string]chain.StateKey, len(chunk))
			for _, key := range chunk {
				byID[stateID(key)] = key
			}
			err := db.Select(ctx, q, func(rows *sql.Rows) error {
				var id string
				var cell chain.Cell
				err := rows.Scan(&id, &cell.Due, &cell.Expires, &cell.Value)
				if cell.Expires == 0 || cell.Expires > time.Now().UnixMilli() {
					found[byID[id]] = cell
				}
				return err
			}, "SELECT state_id, due, expires_at, content FROM "+nameOf(q, transformState)+" WHERE "+
				s.byID(q, slices.Collect(maps.Keys(byID))))
			if err != nil {
				return nil, err
			}
		}
		return found, nil
	}
}

func (s TransformState) byID(q db.Querier, ids []string) string {
	return "job = " + db.Literal(q.Dialect(), s.Job) + " AND state_id IN " + db.List(q.Dialect(), ids)
}

// values follows the columns of transformState.
func (s TransformState) values(key chain.StateKey, kind int64, cell chain.Cell) []row.Value {
	text := row.StringValue
	number := row.IntValue
	return []row.Value{
		text(s.Job), text(stateID(key)), number(kind), text(key.Topic), number(int64(key.Partition)), text(key.Name),
		number(cell.Due), number(cell.Expires), row.BytesValue(cell.Value),
	}
}

// Save stores changes.
func (s TransformState) Save(ctx context.Context, tx *db.Tx, changes map[chain.StateKey]chain.Cell) error {
	insert := newInserter(tx, transformState.Upsert("kind", "due", "expires_at", "content"))
	var gone []string
	for key, cell := range changes {
		kind := int64(itemKind)
		switch {
		case !cell.Exists():
			gone = append(gone, stateID(key))
			continue
		case cell.IsWindow:
			kind = windowKind
		case key.IsWatermark():
			kind = watermarkKind
		}
		if err := insert.Add(ctx, s.values(key, kind, cell)...); err != nil {
			return err
		}
	}
	if err := insert.Flush(ctx); err != nil {
		return err
	}
	return s.Delete(ctx, tx, gone)
}

// Delete removes items by their ids.
func (s TransformState) Delete(ctx context.Context, tx *db.Tx, ids []string) error {
	for chunk := range slices.Chunk(ids, idsPerStatement) {
		if _, err := tx.ExecContext(ctx, "DELETE FROM "+nameOf(tx, transformState)+" WHERE "+s.byID(tx, chunk)); err != nil {
			return err
		}
	}
	return nil
}

// Expire deletes some items that are past their lifetime, and reports whether there may be more. It needs no
// position, as nothing reads them any more.
func (s TransformState) Expire(ctx context.Context, q db.Querier) (bool, error) {
	expired := fmt.Sprintf("expires_at BETWEEN 1 AND %d", time.Now().UnixMilli())
	query := db.Query{Columns: "state_id", From: nameOf(q, transformState), Where: "job = ? AND " + expired,
		Limit: idsPerStatement}
	ids, err := selectTexts(ctx, q, query, s.Job)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	_, err = q.ExecContext(ctx, "DELETE FROM "+nameOf(q, transformState)+" WHERE "+s.byID(q, ids)+" AND "+expired)
	return len(ids) == idsPerStatement, err
}

// Partitions returns how many a topic had when its state began, which is now if it has none.
func (s TransformState) Partitions(ctx context.Context, q db.Querier, topic string, now int64) (then int64, err error) {
	key := chain.StateKey{Topic: topic, Partition: -1}
	err = insertValues(ctx, q, transformState.InsertIfAbsent(), s.values(key, topicKind, chain.Cell{Due: now})...)
	if err == nil {
		err = db.Select(ctx, q, db.Into(&then),
			"SELECT due FROM "+nameOf(q, transformState)+" WHERE "+s.byID(q, []string{stateID(key)}))
	}
	return then, err
}

// Drop deletes the state of some partitions. A topic that has none left may have any number of them.
func (s TransformState) Drop(ctx context.Context, tx *db.Tx, partitions []kafka.Partition) error {
	for _, p := range partitions {
		_, err := tx.ExecContext(
			ctx,
			fmt.Sprintf("DELETE FROM "+nameOf(tx, transformState)+
				" WHERE job = ? AND kind IN (%d, %d, %d) AND topic = ? AND partition_id = ?",
				itemKind, windowKind, watermarkKind),
			s.Job,
			p.Topic,
			p.Number,
		)
		if err != nil {
			return err
		}
	}
	for _, topic := range kafka.TopicsOf(partitions) {
		hasState, err := db.Exists(ctx, tx, nameOf(tx, transformState), "job = ? AND topic = ? AND partition_id >= 0", s.Job,
			topic)
		if err == nil && !hasState {
			err = s.Delete(ctx, tx, []string{stateID(chain.StateKey{Topic: topic, Partition: -1})})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
