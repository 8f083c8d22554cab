package format

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// keyMembers are the members of an event that list its table's key.
var keyMembers = map[Name]string{CanalJSON: "pkNames", MaxwellJSON: "primary_key_columns", OggJSON: "primary_keys"}

// routerField is what Debezium's ByLogicalTableRouter adds to a key. It is no column.
const routerField = "__dbz__physicalTableIdentifier"

func (d *decoder) KeyNames(ctx context.Context, record *kgo.Record) ([]string, *row.Rejection, error) {
	if member := keyMembers[d.config.Name]; member != "" {
		message, _ := row.ParseJSON(strings.TrimPrefix(string(record.Value), byteOrderMark)) // a null lists no key
		var names []string
		for _, name := range logical.Elements(logical.Member(message, member)) {
			names = append(names, name.Text())
		}
		if names != nil || d.config.Name == CanalJSON {
			return names, nil, nil
		}
	}
	if len(record.Key) == 0 {
		return nil, nil, nil
	}
	d.producer.begin(record)
	key, rejection, err := d.readKey(ctx, record)
	switch {
	case err != nil || rejection != nil && rejection.Code == row.MissingKey:
		return nil, nil, err
	case rejection != nil:
		return nil, rejection, nil
	case key.Shape == BareKey:
		return nil, row.Reject(row.MissingKey, "", "the record's key is one value, and does not name its column"), nil
	case d.config.Name == MaxwellJSON:
		return maxwellKeyNames(key.Shape), nil, nil
	default:
		return slices.DeleteFunc(key.Shape.Names(), func(name string) bool { return name == routerField }), nil, nil
	}
}

// maxwellKeyNames reads a key such as {"database":"shop","table":"orders","pk.id":1}.
func maxwellKeyNames(key *row.Schema) (names []string) {
	for _, member := range key.Names() {
		if name, isColumn := strings.CutPrefix(member, "pk."); isColumn {
			names = append(names, name)
		}
	}
	return names
}
