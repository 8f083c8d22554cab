package dlq

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// destinations is a set of places that a letter has still to be published to.
type destinations uint8

const (
	toTopic destinations = 1 << iota
	// toErrorSink is the error table or the error file.
	toErrorSink

	everywhere = toTopic | toErrorSink
)

// A parcel is small beside a page, which never splits one.
const (
	parcelLetters = pageLetters / 4
	parcelBytes   = pageBytes / 4
)

// parcel is letters of one stage, partition and transaction that are published together. Its row lasts until
// they are, which spares the database a second write of each letter.
type parcel struct {
	number    int64
	stage     row.Stage
	partition job.Partition
	unsent    destinations
	// first and last bound its letters' ids, so that they are found with no index of their own.
	first, last    string
	letters, bytes int
}

// Ticket stands for a stored letter that has yet to be published.
type Ticket struct {
	id        string
	parcel    int64
	stage     row.Stage
	partition job.Partition
	offset    int64
	size      int
	unsent    destinations
	// letter, if set, spares reading it back.
	letter *letter
}

// isPublished is a condition on spillway_letters. MySQL would make NOT IN a join, which loses the index's order.
const isPublished = "(SELECT COUNT(*) FROM spillway_parcels p WHERE p.job = spillway_letters.job AND p.parcel = spillway_letters.parcel) = 0"

// pack puts new letters in parcels, but for those whose stage has no destination.
// Among a stage's tickets, those of one parcel lie together.
func pack(letters []*letter, unsent [row.Stages]destinations) (parcels []*parcel, tickets []Ticket) {
	var open [row.Stages]*parcel
	for _, l := range letters {
		if unsent[l.stage] == 0 {
			continue
		}
		p := open[l.stage]
		size := l.publishedSize()
		if p == nil || p.partition != l.partition || p.letters == parcelLetters || p.bytes+size > parcelBytes {
			p = &parcel{number: 1 + rand.Int64N(math.MaxInt64), stage: l.stage, partition: l.partition, unsent: unsent[l.stage], first: l.id}
			open[l.stage] = p
			parcels = append(parcels, p)
		}
		p.first = min(p.first, l.id)
		p.last = max(p.last, l.id)
		p.letters = p.letters + 1
		p.bytes = p.bytes + size
		l.parcel = p.number
		tickets = append(tickets, Ticket{
			id: l.id, parcel: p.number, stage: l.stage, partition: l.partition, offset: l.offset, size: size, unsent: p.unsent, letter: l.detached(),
		})
	}
	return parcels, tickets
}

func (s store) addParcels(ctx context.Context, tx *sqldb.Tx, parcels []*parcel) error {
	text := row.StringValue
	number := row.IntValue
	insert := sqldb.NewInsert(tx, books.Parcels.Name, books.Parcels.ColumnNames(), "")
	for _, p := range parcels {
		err := insert.Add(ctx, text(s.job), number(p.number), text(p.partition.Topic), number(int64(p.partition.Number)), number(int64(p.stage)),
			number(int64(p.unsent)), text(p.first), text(p.last), number(int64(p.letters)))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// unsent returns a ticket for each unpublished letter of the partitions, parcel by parcel and oldest first.
func (s store) unsent(ctx context.Context, q sqldb.Querier, partitions []job.Partition) (tickets []Ticket, err error) {
	var parcels []parcel
	err = sqldb.Select(ctx, q, func(rows *sql.Rows) error {
		var p parcel
		err := rows.Scan(&p.number, &p.partition.Topic, &p.partition.Number, &p.stage, &p.unsent, &p.first, &p.last)
		if slices.Contains(partitions, p.partition) {
			parcels = append(parcels, p)
		}
		return err
	}, "SELECT parcel, topic, partition_id, stage, unsent, first_id, last_id FROM spillway_parcels WHERE job = ? ORDER BY first_id", s.job)
	if err != nil {
		return nil, err
	}
	const rangesInQuery = 100
	for some := range slices.Chunk(parcels, rangesInQuery) {
		found, err := ticketsOf(ctx, q, some)
		if err != nil {
			return nil, err
		}
		tickets = append(tickets, found...)
	}
	return tickets, nil
}

func ticketsOf(ctx context.Context, q sqldb.Querier, parcels []parcel) (tickets []Ticket, err error) {
	ranges := make([]string, len(parcels))
	for i, p := range parcels {
		ranges[i] = "error_id BETWEEN " + sqldb.Literal(q.Dialect(), p.first) + " AND " + sqldb.Literal(q.Dialect(), p.last)
	}
	byParcel := map[int64][]Ticket{}
	err = sqldb.Select(ctx, q, func(rows *sql.Rows) error {
		var t Ticket
		err := rows.Scan(&t.id, &t.parcel, &t.offset, &t.size)
		byParcel[t.parcel] = append(byParcel[t.parcel], t)
		return err
	}, "SELECT error_id, parcel, source_offset, original_size FROM spillway_letters WHERE "+strings.Join(ranges, " OR ")+" ORDER BY error_id")
	for _, p := range parcels {
		for _, t := range byParcel[p.number] {
			t.stage = p.stage
			t.partition = p.partition
			t.unsent = p.unsent
			tickets = append(tickets, t)
		}
	}
	return tickets, err
}

// markSent records that whole parcels have reached some destinations.
func (s store) markSent(ctx context.Context, q sqldb.Querier, tickets []Ticket, reached destinations) error {
	var done, waiting []row.Value
	for i, t := range tickets {
		switch {
		case i > 0 && t.parcel == tickets[i-1].parcel:
		case t.unsent&^reached == 0:
			done = append(done, row.IntValue(t.parcel))
		default:
			waiting = append(waiting, row.IntValue(t.parcel))
		}
	}
	among := func(parcels []row.Value) string {
		return " WHERE job = ? AND parcel IN " + string(sqldb.AppendTuple(nil, q.Dialect(), parcels))
	}
	var err error
	if done != nil {
		_, err = q.ExecContext(ctx, "DELETE FROM spillway_parcels"+among(done), s.job)
	}
	// A former owner may have reached the others. A row never says that nothing is left, as nobody would delete it.
	left := fmt.Sprintf("(unsent & %d)", everywhere&^reached)
	if waiting != nil && err == nil {
		_, err = q.ExecContext(ctx, "UPDATE spillway_parcels SET unsent = "+left+among(waiting)+" AND "+left+" <> 0", s.job)
	}
	if err != nil {
		return fmt.Errorf("update spillway_parcels: %w", err)
	}
	return nil
}

// markDropped records that letters will not be published. So many of the last one's parcel are spared, and the
// other parcels are whole.
func (s store) markDropped(ctx context.Context, db *sqldb.DB, tickets []Ticket, spared int) error {
	if len(tickets) == 0 {
		return nil
	}
	return db.InTx(ctx, func(tx *sqldb.Tx) error {
		if err := s.update(ctx, tx, ticketIDs(tickets), "dropped = 1, parcel = 0"); err != nil {
			return err
		}
		whole := tickets
		last := tickets[len(tickets)-1].parcel
		if spared > 0 {
			whole = tickets[:slices.IndexFunc(tickets, func(t Ticket) bool { return t.parcel == last })]
			if _, err := tx.ExecContext(ctx, "UPDATE spillway_parcels SET letters = ? WHERE job = ? AND parcel = ?", spared, s.job, last); err != nil {
				return fmt.Errorf("update spillway_parcels: %w", err)
			}
		}
		for page := range slices.Chunk(whole, pageLetters) {
			if err := s.markSent(ctx, tx, page, everywhere); err != nil {
				return err
			}
		}
		return nil
	})
}

// restOfParcel returns how many tickets after the first few are of the same parcel as the last of those.
func restOfParcel(tickets []Ticket, few int) (rest int) {
	for few > 0 && few+rest < len(tickets) && tickets[few+rest].parcel == tickets[few-1].parcel {
		rest++
	}
	return rest
}

func ticketIDs(tickets []Ticket) []string {
	ids := make([]string, len(tickets))
	for i, t := range tickets {
		ids[i] = t.id
	}
	return ids
}
