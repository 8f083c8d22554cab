package format

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/event"
)

func decodeEvent(t *testing.T, name Name, message string) Decoded {
	t.Helper()
	decoder := New(Config{Name: name})
	decoded, err := decoder.DecodeRecord(t.Context(), &kgo.Record{Value: []byte(message)}, nil)
	if err != nil || len(decoded) != 1 {
		t.Fatalf("%s gives %v, %v", message, decoded, err)
	}
	return decoded[0]
}

func TestATruncateNamesItsTable(t *testing.T) {
	for name, message := range map[Name]string{
		DebeziumJSON: `{"op":"t","source":{"db":"d","table":"t"}}`,
		CanalJSON:    `{"type":"TRUNCATE","isDdl":true,"database":"d","table":"t"}`,
		OggJSON:      `{"op_type":"T","table":"d.t"}`,
	} {
		if got := decodeEvent(t, name, message); !got.Truncate || !got.Filtered || got.Row.Table != "d.t" {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestAnEventHasItsPosition(t *testing.T) {
	for _, c := range []struct {
		name    Name
		message string
		want    event.Position
	}{
		{DebeziumJSON, `{"op":"t","ts_ms":9,"source":{"lsn":7,"ts_ms":8}}`,
			event.Position{Log: "lsn", At: [3]int64{0, 7}, ChangedAt: 8, SentAt: 9}},
		{DebeziumJSON, `{"op":"c","after":{"id":1},"source":{"file":"a.b.000012","pos":7,"row":2}}`,
			event.Position{Log: "a.b", At: [3]int64{12, 7, 2}}},
		{DebeziumJSON, `{"op":"r","after":{"id":1},"ts_ms":9,"source":{"file":"","pos":0,"lsn":null}}`, event.Position{SentAt: 9}},
		{CanalJSON, `{"type":"INSERT","data":[{"id":"1"}],"es":8,"ts":9}`, event.Position{ChangedAt: 8, SentAt: 9}},
	} {
		if got := decodeEvent(t, c.name, c.message).Origin.Position; got != c.want {
			t.Errorf("%s is at %+v, want %+v", c.message, got, c.want)
		}
	}
}
