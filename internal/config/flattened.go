package config

import (
	"encoding/hex"
	"errors"
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
)

// placeholder is spelt as Debezium's own setting is.
type placeholder string

func (p *placeholder) UnmarshalText(text []byte) (err error) {
	if digits, isHex := strings.CutPrefix(string(text), "hex:"); isHex {
		text, err = hex.DecodeString(digits)
	}
	if err != nil || len(text) == 0 {
		return errors.New("must be some text, or hex: and pairs of hex digits")
	}
	*p = placeholder(text)
	return nil
}

// markerOptions say how to read what a record has besides its row.
type markerOptions struct {
	// How to read a [record's key](formats.md#the-records-key) that is a single value: `text`, or `binary` for big-endian
	// numbers and bytes. Default: detected from its bytes.
	KeyFormat format.KeyFormat `key:"key_format" enum:"text,binary"`
	// Whether the messages are Debezium's rows, [flattened](copy-a-database.md#flattened-topics) by
	// `ExtractNewRecordState`. Default: the job obeys `__deleted` and placeholders if it finds them.
	Flattened *bool `key:"debezium_flattened"`
	// The value of the connector's `unavailable.value.placeholder`. You can also write it as `hex:` followed by hex
	// digits. Default: `__debezium_unavailable_value`.
	Placeholder placeholder `key:"debezium_unavailable_value"`
}

func (l *loader) readMarkers(config *format.Config, block *hocon.Node, options feedOptions) {
	config.KeyFormat = options.KeyFormat
	config.Debezium.Placeholder = string(options.Placeholder)
	flattened := options.Flattened != nil && *options.Flattened
	if flattened && config.Name == format.Raw && strings.EqualFold(options.Format, string(format.JSON)) {
		config.Name = format.JSON // its rows have fields, so no schema means auto
	}
	switch config.Name {
	case format.JSON, format.ConnectJSON, format.Avro, format.Protobuf:
		config.Debezium.DebeziumValues = l.debeziumValues(options.debeziumValueOptions)
		if flattened {
			config.Debezium.Flattening = format.Flattened
		} else if options.Flattened != nil {
			config.Debezium.Flattening = format.NotFlattened
		}
	default:
		if flattened {
			l.Fail(hocon.At(block, "debezium_flattened").Errorf("cannot apply to this format").
				Suggest("use json, %s, avro or protobuf", format.ConnectJSON))
		}
	}
}
