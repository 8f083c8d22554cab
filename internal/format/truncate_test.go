package format

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
)

func TestATruncateIsFilteredWithAWarning(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	for name, message := range map[Name]string{
		DebeziumJSON: `{"op":"t","source":{"db":"d","table":"t"}}`,
		CanalJSON:    `{"type":"TRUNCATE","isDdl":true,"database":"d","table":"t"}`,
		OggJSON:      `{"op_type":"T","table":"d.t"}`,
	} {
		var log bytes.Buffer
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		expect(t, Config{Name: name}, example{message, "d.t: filtered"})
		if !strings.Contains(log.String(), "WARN") || !strings.Contains(log.String(), "table=d.t") {
			t.Errorf("%s logs %q", name, log.String())
		}
	}
}
