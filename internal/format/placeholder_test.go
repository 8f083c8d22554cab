package format

import (
	"strings"
	"testing"
)

func TestAPlaceholderOfAnotherName(t *testing.T) {
	event := func(value string) string { return `{"op":"u","after":{"v":` + value + `}}` }
	expect(t, Config{Name: DebeziumJSON, Debezium: DebeziumConfig{Placeholder: "N/A"}},
		example{event(`"N/A"`), "+U v=absent"},
		example{event(`"Ti9B"`), "+U v=absent"},
		example{event(`[78, 47, 65]`), "+U v=absent"},
		example{event(`{"N/A":"N/A"}`), "+U v=absent"},
		example{event(`"` + defaultPlaceholder + `"`), `+U v="` + defaultPlaceholder + `"`})
	expect(t, Config{Name: DebeziumJSON}, example{event(`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`), "+U v=absent"})
}

func TestThePlaceholderOfAnAvroArrayOfDatesIsNoDates(t *testing.T) {
	var items strings.Builder
	for _, b := range []byte(defaultPlaceholder) {
		items.Write([]byte{2, b<<1 | 0x80, 1}) // the second branch, and a number from 64 to 127
	}
	dates := avroConfig(
		avroField(`{"type":"array","items":["null",{"type":"int","connect.name":"io.debezium.time.Date"}]}`),
	)
	expect(t, dates, example{"\x38" + items.String() + "\x00", "v=absent"},
		example{"\x02\x02\x00\x00", `v=["1970-01-01"]`})
}

func TestPlainJSONHasPlaceholdersUnlessTheJobSaysOtherwise(t *testing.T) {
	message := `{"v":"` + defaultPlaceholder + `"}`
	expect(t, Config{Name: JSON}, example{message, "v=absent"})
	expect(t, Config{Name: JSON, Schema: declare("v string")}, example{message, "v=absent"})
	expect(t, Config{Name: JSON, Debezium: DebeziumConfig{Flattening: NotFlattened}},
		example{message, `v="` + defaultPlaceholder + `"`})
}
