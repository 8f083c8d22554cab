package registry

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Part is a record's key or its value, with the names of the headers that describe it.
type Part struct{ confluent, globalID, contentID, encoding, protobufType string }

// The parts of a record.
var (
	Key = &Part{
		"__key_schema_id",
		"apicurio.key.globalId",
		"apicurio.key.contentId",
		"apicurio.key.encoding",
		"apicurio.protobuf.type.key",
	}
	Value = &Part{
		"__value_schema_id",
		"apicurio.value.globalId",
		"apicurio.value.contentId",
		"apicurio.value.encoding",
		"apicurio.protobuf.type",
	}
)

// Label is what a record's headers say about a part, which then has no frame.
type Label struct {
	ID ID
	// A Protobuf message's type is given by Confluent's Indexes, or by Apicurio's MessageName.
	Indexes, MessageName string
	// AvroJSON is Avro in its JSON encoding.
	AvroJSON bool
}

// Label reads the last header of each name, as the serializers' own readers do. An error is the record's fault.
func (p *Part) Label(headers []kgo.RecordHeader) (label Label, found bool, err error) {
	var idHeader *kgo.RecordHeader
	for i := range headers {
		switch header := &headers[i]; header.Key {
		case p.confluent, p.globalID, p.contentID:
			idHeader = header
		case p.encoding:
			label.AvroJSON = string(header.Value) == "JSON"
		case p.protobufType:
			label.MessageName = string(header.Value)
		}
	}
	if idHeader == nil {
		return Label{}, false, nil
	}
	var sound bool
	switch idHeader.Key {
	case p.confluent:
		label.ID, label.Indexes, sound = cutConfluentID(idHeader.Value)
	case p.globalID:
		label.ID, sound = apicurioID(globalID, idHeader.Value)
	default:
		label.ID, sound = apicurioID(contentID, idHeader.Value)
	}
	if !sound {
		return Label{}, true, fmt.Errorf("the header %s does not hold a schema's id", idHeader.Key)
	}
	return label, true, nil
}

// cutConfluentID reads a one and a GUID, or what a frame has.
func cutConfluentID(header []byte) (id ID, rest string, ok bool) {
	const guidEnd = 1 + len(id.guid)
	if len(header) >= guidEnd && header[0] == 1 {
		return ID{kind: confluentGUID, guid: [16]byte(header[1:guidEnd])}, string(header[guidEnd:]), true
	}
	number, rest, framed := CutHeader(string(header))
	return FrameID(number), rest, framed
}

func apicurioID(kind idKind, header []byte) (ID, bool) {
	if len(header) != 8 {
		return ID{}, false
	}
	return ID{kind: kind, number: int64(binary.BigEndian.Uint64(header))}, true
}
