package format

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// keyKinds counts, for each topic and size of key, by how many the binary keys outnumber the others. A topic has
// one serializer, so among big-endian numbers the key "1234" is most likely 825373492.
type keyKinds map[topicKeySize]int

type topicKeySize struct {
	topic string
	bytes int
}

// DoubtedKey is in the message of a letter whose key only key_format can settle.
const DoubtedKey = "the record's key reads as text or as a frame, but the topic's other keys are binary; " +
	"set key_format to binary or text"

// leadOfBinaryKeys keeps one corrupt key from casting doubt on the good ones after it.
const leadOfBinaryKeys = 2

// check counts a key that has been read, and rejects one that is not binary where most are.
func (k keyKinds) check(record *kgo.Record, key logical.Image) *row.Rejection {
	size := len(record.Key)
	if size != 2 && size != 4 && size != 8 {
		return nil
	}
	id := topicKeySize{record.Topic, size}
	if key.Shape == nil && key.Values[0].Kind() == row.Bytes {
		k[id]++
		return nil
	}
	if k[id] >= leadOfBinaryKeys {
		return row.Reject(row.BadValue, "", DoubtedKey)
	}
	k[id]--
	return nil
}
