package dlq

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// maxInline is the largest message that is stored in its letter's own row.
const maxInline = 4 << 10

// storedMessage is what a letter's row holds of its message.
type storedMessage struct {
	// id is set if the message is stored apart.
	id string
	// text is the start of the value, to be searched.
	text        string
	textIsValue bool
	// blobs are the key, the value and the headers.
	blobs [3][]byte
}

func (o *original) blobs() [3][]byte {
	blobs := [3][]byte{o.key, o.value}
	if len(o.headers) > 0 {
		pairs := make([][2][]byte, len(o.headers)) // as bytes, since a header's name need not be UTF-8
		for i, h := range o.headers {
			pairs[i] = [2][]byte{[]byte(h.Key), h.Value}
		}
		blobs[2], _ = json.Marshal(pairs) // bytes always encode
	}
	return blobs
}

func (m storedMessage) parse() (*original, error) {
	o := &original{key: m.blobs[0], value: m.blobs[1], headers: []header{}}
	if m.textIsValue {
		o.value = append([]byte{}, m.text...)
	}
	if m.blobs[2] == nil {
		return o, nil
	}
	var pairs [][2][]byte
	if err := json.Unmarshal(m.blobs[2], &pairs); err != nil {
		return nil, fmt.Errorf("read a letter's stored headers: %w", err)
	}
	for _, pair := range pairs {
		o.headers = append(o.headers, header{Key: string(pair[0]), Value: pair[1]})
	}
	return o, nil
}

func blobValue(content []byte) row.Value {
	if content == nil {
		return row.NullValue()
	}
	return row.BytesValue(content)
}

func orNil(blob sql.Null[[]byte]) []byte {
	if blob.Valid && blob.V == nil {
		return []byte{}
	}
	return blob.V
}

// messageWriter stores large messages once for all their letters.
type messageWriter struct {
	parts    *db.Insert
	partSize int
	last     string
}

func newMessageWriter(tx *db.Tx) *messageWriter {
	d := tx.Dialect()
	table := store.Messages
	return &messageWriter{
		parts: db.NewInsert(tx, table.Name, table.ColumnNames(), d.OnConflict(table.PrimaryKey, nil)), partSize: db.StatementSize(d) / 4,
	}
}

// add returns what is left for the letter's own row.
func (w *messageWriter) add(ctx context.Context, l *letter) (storedMessage, error) {
	if l.original == nil {
		return storedMessage{}, nil
	}
	id := messageID(l.id)
	if l.brief && id == w.last {
		return storedMessage{id: id}, nil
	}
	value := l.original.value
	m := storedMessage{blobs: l.original.blobs()}
	if !l.brief {
		m.text = db.Storable(string(value[:min(len(value), maxInline)]), maxInline)
	}
	if !l.brief && len(m.blobs[0])+len(m.blobs[1])+len(m.blobs[2]) <= maxInline {
		m.textIsValue = value != nil && isStorable(value)
		if m.textIsValue {
			m.blobs[1] = nil
		}
		return m, nil
	}
	blobs := m.blobs
	m.id = id
	m.blobs = [3][]byte{}
	if m.id == w.last {
		return m, nil
	}
	w.last = m.id
	// Each blob that is not nil gets at least one part.
	for field, blob := range blobs {
		for at := 0; blob != nil && (at == 0 || at < len(blob)); at += w.partSize {
			part := row.BytesValue(blob[at:min(at+w.partSize, len(blob))])
			if err := w.parts.Add(ctx, row.StringValue(m.id), row.IntValue(int64(field)), row.IntValue(int64(at)), part); err != nil {
				return m, err
			}
		}
	}
	return m, nil
}

func (w *messageWriter) flush(ctx context.Context) error { return w.parts.Flush(ctx) }

// withinBytes returns the first letters, at least one, whose stored messages take about so much memory.
func withinBytes(letters []*letter, limit int) []*letter {
	size := 0
	for i, l := range letters {
		if i == 0 || messageID(l.id) != messageID(letters[i-1].id) {
			size += l.size
			if size > limit && i > 0 {
				return letters[:i]
			}
		}
	}
	return letters
}

// loadMessages gives letters the messages that are stored apart.
func loadMessages(ctx context.Context, q db.Querier, letters []*letter) (err error) {
	loaded := map[string]*original{}
	for _, l := range letters {
		if !l.apart {
			continue
		}
		id := messageID(l.id)
		if loaded[id] == nil {
			loaded[id], err = loadMessage(ctx, q, id)
			if err != nil {
				return err
			}
		}
		l.original = loaded[id]
	}
	return nil
}

func loadMessage(ctx context.Context, q db.Querier, id string) (*original, error) {
	var m storedMessage
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var field, at int
		var part sql.RawBytes
		if err := rows.Scan(&field, &at, &part); err != nil {
			return err
		}
		if field < 0 || field >= len(m.blobs) || at > len(m.blobs[field]) {
			return fmt.Errorf("message %s lacks a part in spillway_messages", id)
		}
		if m.blobs[field] == nil {
			m.blobs[field] = []byte{}
		}
		// Parts overlap if a message was stored twice under different packet limits.
		m.blobs[field] = append(m.blobs[field], part[min(len(m.blobs[field])-at, len(part)):]...)
		return nil
	}, "SELECT field, byte_offset, bytes FROM spillway_messages WHERE message_id = ? ORDER BY field, byte_offset", id)
	if err != nil {
		return nil, err
	}
	return m.parse()
}

func (l *letter) place() kafka.Place {
	return kafka.Place{Topic: l.partition.Topic, Partition: l.partition.Number, Offset: l.offset}
}

// fetchMessages reads from the source topic the messages that were not stored, and returns the first letters,
// as many as take about so much memory. One whose message is gone is left without.
func fetchMessages(ctx context.Context, fetcher *kafka.Fetcher, letters []*letter, limit int) ([]*letter, error) {
	// Their sizes are unknown, so the reads start small and grow while the messages are small.
	done := 0
	size := 0
	for stride := 8; done < len(letters) && size < limit; stride *= 4 {
		next := letters[done:min(done+stride, len(letters))]
		var places []kafka.Place
		for _, l := range next {
			if l.size < 0 && !l.lost {
				places = append(places, l.place())
			}
		}
		records, err := fetcher.Fetch(ctx, places)
		if err != nil {
			return nil, fmt.Errorf("read messages from the source topic: %w", err)
		}
		for _, l := range next {
			// A topic that was made again has other messages at the same offsets.
			if record := records[l.place()]; l.size < 0 && !l.lost && record != nil && record.Timestamp.UnixMilli() == l.sourceTime.UnixMilli() {
				l.original = originalOf(record)
				size += l.original.size()
			}
		}
		done += len(next)
		if size/done*stride*4 > limit {
			stride = max(stride/4, 1)
		}
	}
	return letters[:done], nil
}

const messageGone = "the message was not stored, as include_original_data was false, and the source topic no longer has it"
