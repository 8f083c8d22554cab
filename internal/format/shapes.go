package format

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

const (
	maxShapes     = 4096
	maxShapeBytes = 8 << 20
	// fieldBytes is roughly what a field costs beside its name.
	fieldBytes = 128
	// maxReportedName bounds, in characters, how much of a key a rejection repeats.
	maxReportedName = 64
)

type shape struct {
	names []string
	// spelled has each name as compact JSON has it, with its colon.
	spelled []string
	schema  *row.Schema
}

// shapeCache gives each sequence of keys one *row.Schema. It is emptied when full, which happens only on a topic whose
// JSON keys are data. The only cost is that the transforms are bound again.
type shapeCache struct {
	last  shape
	byKey map[string]shape
	bytes int
}

func (c *shapeCache) intern(names []string) (*row.Schema, *row.Rejection) {
	if c.last.schema != nil && slices.Equal(names, c.last.names) {
		return c.last.schema, nil
	}
	var buf [1024]byte
	key := buf[:0]
	for _, name := range names {
		key = append(binary.AppendUvarint(key, uint64(len(name))), name...)
	}
	found, known := c.byKey[string(key)]
	if !known {
		if name, repeated := firstRepeat(names); repeated {
			return nil, repeatedKey(fmt.Sprintf("%.*s", maxReportedName, name))
		}
		found = newShape(names)
		size := 3*len(key) + fieldBytes*len(names)
		if size > maxShapeBytes {
			return found.schema, nil
		}
		if c.byKey == nil || len(c.byKey) == maxShapes || c.bytes+size > maxShapeBytes {
			c.byKey = map[string]shape{}
			c.bytes = 0
		}
		c.byKey[string(key)] = found
		c.bytes += size
	}
	c.last = found
	return found.schema, nil
}

// newShape copies the names, which would otherwise keep their message alive.
func newShape(names []string) shape {
	fields := make([]row.Field, len(names))
	spelled := make([]string, len(names))
	for i, name := range names {
		fields[i].Name = strings.Clone(name)
		spelled[i] = string(append(jsonscan.AppendQuoted(nil, name), ':'))
	}
	schema := row.NewOpenSchema(fields...)
	return shape{names: schema.Names(), spelled: spelled, schema: schema}
}

func firstRepeat(names []string) (string, bool) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}
