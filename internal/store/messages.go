package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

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

func blobsOf(o *dlq.Original) [3][]byte {
	blobs := [3][]byte{o.Key, o.Value}
	if len(o.Headers) > 0 {
		pairs := make([][2][]byte, len(o.Headers)) // as bytes, since a header's name need not be UTF-8
		for i, h := range o.Headers {
			pairs[i] = [2][]byte{[]byte(h.Key), h.Value}
		}
		blobs[2], _ = json.Marshal(pairs) // bytes always encode
	}
	return blobs
}

func searchedText(value []byte) string {
	return db.Storable(string(value[:min(len(value), dlq.MaxInline)]), dlq.MaxInline)
}

// searchedPart returns as much of a stored letter's message as its trigrams depend on.
func searchedPart(l *dlq.Letter) storedMessage {
	switch {
	case l.Size < 0:
		return storedMessage{}
	case l.Apart || l.Original == nil:
		return storedMessage{id: dlq.MessageID(l.ID)}
	default:
		return storedMessage{text: searchedText(l.Original.Value)}
	}
}

func (m storedMessage) parse() (*dlq.Original, error) {
	o := &dlq.Original{Key: m.blobs[0], Value: m.blobs[1], Headers: []dlq.MessageHeader{}}
	if m.textIsValue {
		o.Value = append([]byte{}, m.text...)
	}
	if m.blobs[2] == nil {
		return o, nil
	}
	var pairs [][2][]byte
	if err := json.Unmarshal(m.blobs[2], &pairs); err != nil {
		return nil, fmt.Errorf("read a letter's stored headers: %w", err)
	}
	for _, pair := range pairs {
		o.Headers = append(o.Headers, dlq.MessageHeader{Key: string(pair[0]), Value: pair[1]})
	}
	return o, nil
}

// orNil tells an empty blob from NULL, as some drivers scan both to nil.
func orNil(blob sql.Null[[]byte]) []byte {
	if blob.Valid && blob.V == nil {
		return []byte{}
	}
	return blob.V
}

// messageWriter stores large messages once for all their letters.
type messageWriter struct {
	parts    *db.Inserter
	partSize int
	// last is the id of the message that was stored last. Letters of one message come one after another.
	last string
}

func newMessageWriter(tx *db.Tx) *messageWriter {
	return &messageWriter{
		parts:    newInserter(tx, messagesTable.InsertIfAbsent()),
		partSize: db.StatementSize(tx.Dialect()) / 4,
	}
}

// add returns what is left for the letter's own row.
func (w *messageWriter) add(ctx context.Context, l *dlq.Letter) (storedMessage, error) {
	if l.Original == nil {
		return storedMessage{}, nil
	}
	id := dlq.MessageID(l.ID)
	if l.Brief && id == w.last {
		return storedMessage{id: id}, nil
	}
	value := l.Original.Value
	m := storedMessage{blobs: blobsOf(l.Original)}
	if !l.Brief {
		m.text = searchedText(value)
	}
	if !l.Brief && len(m.blobs[0])+len(m.blobs[1])+len(m.blobs[2]) <= dlq.MaxInline {
		m.textIsValue = value != nil && dlq.IsText(value)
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
			err := w.parts.Add(ctx, row.StringValue(m.id), row.IntValue(int64(field)), row.IntValue(int64(at)), part)
			if err != nil {
				return m, err
			}
		}
	}
	return m, nil
}

func (w *messageWriter) flush(ctx context.Context) error { return w.parts.Flush(ctx) }

// LoadMessages implements dlq.LetterStore.
func (Letters) LoadMessages(ctx context.Context, q db.Querier, letters []*dlq.Letter) (err error) {
	loaded := map[string]*dlq.Original{}
	for _, l := range letters {
		if !l.Apart {
			continue
		}
		id := dlq.MessageID(l.ID)
		if loaded[id] == nil {
			loaded[id], err = loadMessage(ctx, q, id)
			if err != nil {
				return err
			}
		}
		l.Original = loaded[id]
	}
	return nil
}

func loadMessage(ctx context.Context, q db.Querier, id string) (*dlq.Original, error) {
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
	}, "SELECT field, byte_offset, bytes FROM "+nameOf(q, messagesTable)+
		" WHERE message_id = ? ORDER BY field, byte_offset", id)
	if err != nil {
		return nil, err
	}
	return m.parse()
}
