package config

import (
	"strings"
	"testing"
	"time"
)

func TestVerifyEveryNeedsAStreamingJobWithATopicAndTables(t *testing.T) {
	const (
		streaming = "job.mode = STREAMING"
		kafka     = `Kafka { bootstrap.servers = "k:9092", topic = in, schema = auto }`
		fake      = "FakeSource { schema { fields { id = int } } }"
		jdbc      = `Jdbc { url = "jdbc:sqlite:x", table = t }`
	)
	text := func(env, source, sink string) string {
		return "env { job.name = j, verify { every = 10m }, " + env + " }\nsource { " + source + " }\nsink { " + sink + " }"
	}
	expectOneMistake(t, text(streaming, kafka, "Console {}"), "env.verify.every: needs a Jdbc sink")
	expectOneMistake(t, text(streaming, kafka, "Jdbc { table = t }"), "url: is required")
	for _, c := range []struct {
		text, warning string
		every         time.Duration
	}{
		{text(streaming, kafka, jdbc), "", 10 * time.Minute},
		{text("job.mode = BATCH", kafka, jdbc), "does not verify the last rows of a BATCH run", 10 * time.Minute},
		{text("job.mode = BATCH", fake, jdbc), "is ignored, because FakeSource", 0},
	} {
		j, err := parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		warnings := strings.Join(j.Warnings, "\n")
		if j.VerifyEvery != c.every || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%s\ngot  %s and %q\nwant %s and %q", c.text, j.VerifyEvery, warnings, c.every, c.warning)
		}
	}
}
