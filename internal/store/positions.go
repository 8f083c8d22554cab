package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// maxPerStatement keeps a condition within every server's limit on the depth of an expression.
const maxPerStatement = 128

// Positions holds one job's positions. Every statement locks their rows in the order of the primary key, so that two
// transactions cannot deadlock on them.
type Positions struct{ Job string }

// Positions returns every position of the job.
func (j Job) Positions(ctx context.Context, q db.Querier) ([]offsets.Position, error) {
	return Positions{Job: j.Name}.List(ctx, q)
}

// List returns every position.
func (s Positions) List(ctx context.Context, q db.Querier) ([]offsets.Position, error) {
	return s.list(ctx, q, db.NoLock)
}

// Lock returns every position once the transactions in flight have ended, and holds off new ones.
func (s Positions) Lock(ctx context.Context, tx *db.Tx) ([]offsets.Position, error) {
	return s.list(ctx, tx, db.ForUpdate)
}

// Hold keeps a partition's owner from committing until the transaction ends, and does not fence it.
func (s Positions) Hold(ctx context.Context, tx *db.Tx, partition kafka.Partition) error {
	_, err := s.update(ctx, tx, "owner_epoch = owner_epoch", []offsets.Position{{Partition: partition}}, nil)
	return err
}

// HoldTopic is Hold for every partition of a topic, and returns their positions.
func (s Positions) HoldTopic(ctx context.Context, tx *db.Tx, topic string) ([]offsets.Position, error) {
	ofTopic := func() ([]offsets.Position, error) {
		all, err := s.List(ctx, tx)
		return slices.DeleteFunc(all, func(p offsets.Position) bool { return p.Topic != topic }), err
	}
	positions, err := ofTopic()
	if err != nil {
		return nil, err
	}
	if _, err := s.update(ctx, tx, "owner_epoch = owner_epoch", positions, nil); err != nil {
		return nil, err
	}
	return ofTopic() // their owners may have committed meanwhile
}

func (s Positions) list(ctx context.Context, q db.Querier, lock db.RowLock) ([]offsets.Position, error) {
	query := db.Query{
		Columns: `topic, partition_id, topic_id, owner_epoch, owner, stamped, at_end, next_offset, next_index,
			consumed, written, filtered, rejected, totals, leader_epochs`,
		From:    nameOf(q, PositionsTable),
		Where:   "job = ?",
		OrderBy: "topic, partition_id",
		Lock:    lock,
	}
	var positions []offsets.Position
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var p offsets.Position
		var epochs string
		err := rows.Scan(&p.Topic, &p.Number, &p.TopicID, &p.Epoch, &p.Owner, &p.Stamped, &p.AtEnd, &p.Next.Offset,
			&p.Next.Index, &p.Ledger.Consumed, &p.Ledger.Written, &p.Ledger.Filtered, &p.Ledger.Rejected, &p.Totals, &epochs)
		if err != nil {
			return err
		}
		p.Epochs, err = offsets.ParseEpochs(epochs)
		positions = append(positions, p)
		return err
	}, q.Dialect().Select(query), s.Job)
	return positions, err
}

// Create adds positions, leaving alone those that another member added first.
func (s Positions) Create(ctx context.Context, q db.Querier, positions []offsets.Position) error {
	return s.write(ctx, q, positions, nil)
}

// Save stores the progress of positions that the transaction has fenced.
func (s Positions) Save(ctx context.Context, tx *db.Tx, positions []offsets.Position) error {
	return s.write(ctx, tx, positions, []string{
		"topic_id", "next_offset", "next_index", "leader_epochs", "consumed", "written", "filtered", "rejected", "totals",
	})
}

// Move puts positions somewhere else, keeping their ledgers, and fences out whoever had them.
func (s Positions) Move(ctx context.Context, tx *db.Tx, positions []offsets.Position) error {
	if err := s.endPasses(ctx, tx); err != nil {
		return err
	}
	moved := []string{"topic_id", "stamped", "at_end", "next_offset", "next_index", "leader_epochs"}
	if err := s.write(ctx, tx, positions, moved); err != nil {
		return err
	}
	return s.FenceOut(ctx, tx, positions)
}

// FenceOut makes the owners of some positions claim them again before they commit.
func (s Positions) FenceOut(ctx context.Context, tx *db.Tx, positions []offsets.Position) error {
	_, err := s.update(ctx, tx, "owner_epoch = owner_epoch + 1", positions, nil)
	return err
}

func (s Positions) write(ctx context.Context, q db.Querier, positions []offsets.Position, overwrite []string) error {
	insert := newInserter(q, PositionsTable.Upsert(overwrite...)).Later()
	text := row.StringValue
	number := row.IntValue
	for _, p := range sorted(positions) {
		err := insert.Add(
			ctx,
			text(s.Job),
			text(p.Topic),
			number(int64(p.Number)),
			text(p.TopicID),
			number(p.Epoch),
			text(p.Owner),
			db.Flag(p.Stamped),
			db.Flag(p.AtEnd),
			number(p.Next.Offset),
			number(int64(p.Next.Index)),
			number(p.Ledger.Consumed),
			number(p.Ledger.Written),
			number(p.Ledger.Filtered),
			number(p.Ledger.Rejected),
			number(p.Totals),
			text(p.Epochs.String()),
		)
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// Claim takes partitions from whoever had them, by raising their epochs. If a former owner's COMMIT is still on its
// way, the update waits for that transaction's locks. So the positions that Claim returns are final.
func (s Positions) Claim(
	ctx context.Context, tx *db.Tx, owner string, partitions []kafka.Partition,
) (map[kafka.Partition]offsets.Position, error) {
	wanted := make([]offsets.Position, len(partitions))
	for i, partition := range partitions {
		wanted[i].Partition = partition
	}
	set := "owner_epoch = owner_epoch + 1, at_end = 0, owner = " + db.Literal(tx.Dialect(), owner)
	if _, err := s.update(ctx, tx, set, wanted, nil); err != nil {
		return nil, err
	}
	all, err := s.List(ctx, tx)
	claimed := make(map[kafka.Partition]offsets.Position, len(partitions))
	for _, position := range all {
		if slices.Contains(partitions, position.Partition) {
			claimed[position.Partition] = position
		}
	}
	return claimed, err
}

// Fence locks positions until the transaction ends, or fails with ErrFenced if the epoch or the cursor
// of any has changed.
func (s Positions) Fence(ctx context.Context, tx *db.Tx, positions []offsets.Position) error {
	if err := s.FenceLater(ctx, tx, positions, func() {}); err != nil {
		return err
	}
	return tx.Confirm(ctx)
}

// FenceLater is Fence, and calls held once the fence has held. In a pipelined transaction, that is known only with the
// answer to the next statement.
func (s Positions) FenceLater(ctx context.Context, tx *db.Tx, positions []offsets.Position, held func()) error {
	isKnown := func(p offsets.Position) string {
		return fmt.Sprintf(" AND owner_epoch = %d AND next_offset = %d AND next_index = %d", p.Epoch, p.Next.Offset,
			p.Next.Index)
	}
	left := len(positions)
	for chunk := range slices.Chunk(sorted(positions), maxPerStatement) {
		err := tx.Later(ctx, db.Request{
			SQL: s.updateSQL(tx.Dialect(), "at_end = 0", chunk, isKnown),
			Done: func(matched int64) error {
				if matched != int64(len(chunk)) {
					return offsets.ErrFenced
				}
				left -= len(chunk)
				if left == 0 {
					held()
				}
				return nil
			},
			Explain: func(err error) error { return fmt.Errorf("check positions: %w", err) },
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// MarkStamped sets Stamped, after our first commit of the group's offsets for these positions.
func (s Positions) MarkStamped(ctx context.Context, q db.Querier, positions []offsets.Position) error {
	_, err := s.update(ctx, q, "stamped = 1", positions, nil)
	return err
}

// MarkAtEnd sets AtEnd, or fails with ErrFenced if another member has claimed any of the positions.
func (s Positions) MarkAtEnd(ctx context.Context, q db.Querier, positions []offsets.Position) error {
	matched, err := s.update(ctx, q, "at_end = 1", positions,
		func(p offsets.Position) string { return fmt.Sprintf(" AND owner_epoch = %d", p.Epoch) })
	if err == nil && matched != int64(len(positions)) {
		return offsets.ErrFenced
	}
	return err
}

func (s Positions) update(
	ctx context.Context, q db.Querier, set string, positions []offsets.Position, condition func(offsets.Position) string,
) (int64, error) {
	var matched int64
	for chunk := range slices.Chunk(sorted(positions), maxPerStatement) {
		n, err := db.Update(ctx, q, s.updateSQL(q.Dialect(), set, chunk, condition))
		if err != nil {
			return 0, err
		}
		matched += n
	}
	return matched, nil
}

func (s Positions) updateSQL(
	d db.Dialect, set string, positions []offsets.Position, condition func(offsets.Position) string,
) string {
	terms := make([]string, len(positions))
	for i, p := range positions {
		terms[i] = fmt.Sprintf("topic = %s AND partition_id = %d", db.Literal(d, p.Topic), p.Number)
		if condition != nil {
			terms[i] += condition(p)
		}
	}
	return fmt.Sprintf("UPDATE %s SET %s WHERE job = %s AND (%s)",
		nameIn(d, PositionsTable), set, db.Literal(d, s.Job), strings.Join(terms, " OR "))
}

func sorted(positions []offsets.Position) []offsets.Position {
	return slices.SortedFunc(slices.Values(positions),
		func(a, b offsets.Position) int { return offsets.ComparePartitions(a.Partition, b.Partition) })
}
