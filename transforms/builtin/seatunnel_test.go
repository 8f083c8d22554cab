package builtin

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

const encrypting = `fields = [name], key = "MDEyMzQ1Njc4OWFiY2RlZg==", algorithm = `

func TestDecryptingWhatOthersEncrypted(t *testing.T) {
	transformtest.Examples(t, fieldEncryptSpec, transforms.Example{
		Summary: "from OpenSSL", Options: encrypting + "AES_CBC, mode = DECRYPT",
		Input: `{"name":"AAECAwQFBgcICQoLDA0OD1Po0zJmSjXTyK3nAbzJH3c="}`, Output: []string{`{"name":"Zoë 4111"}`},
	}, transforms.Example{
		Summary: "from Node.js", Options: encrypting + "AES_GCM, mode = DECRYPT",
		Input: `{"name":"AAECAwQFBgcICQoLp1AHtj5ACgfZu5JXQpKYKb4jhWqjcfCx5Q=="}`, Output: []string{`{"name":"Zoë 4111"}`},
	})
}

func TestSeaTunnelMistakes(t *testing.T) {
	testMistakes(t, fieldRenameSpec, []mistake{
		{
			"specific = [{ field_name = id, target_name = name }]",
			"would be named name",
		},
		{"specific = [{ field_name = x, target_name = y }]", `no field "x"`},
	})
	testMistakes(t, regexExtractSpec,
		[]mistake{{`source_field = name, regex_pattern = "(a)(b)", output_fields = [a]`, "2 groups"}})
	testMistakes(t, filterRowKindSpec, []mistake{{"", "exactly one"}, {"include_kinds = [UPDATE]", "UPDATE_AFTER"}})
	testMistakes(t, rowKindExtractorSpec, []mistake{{"custom_field_name = name", "already"}})
	testMistakes(t, tableFilterSpec, []mistake{{"", "must be set"}})
	testMistakes(t, metadataSpec, []mistake{{"metadata_fields { Colour = d }", "EventTime"}})
	testMistakes(t, fieldEncryptSpec,
		[]mistake{{"fields = [name], key = abcd", "16, 24 or 32"}, {encrypting + "AES_GCM, fields = [id]", "not a string"}})
}

func TestWhatIsEncryptedDecrypts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := encrypting + rapid.SampledFrom([]string{"AES_GCM", "AES_CBC"}).Draw(t, "algorithm")
		type person struct {
			Name string `json:"name"`
		}
		want := person{"secret text " + rapid.String().Draw(t, "text")}
		input, _ := json.Marshal(want)
		sealed, err := start(t, fieldEncryptSpec, options, "").Run(t.Context(), string(input))
		if err != nil || strings.Contains(sealed[0], "secret text") {
			t.Fatal(sealed, err)
		}
		opened, err := start(t, fieldEncryptSpec, options+", mode = DECRYPT", "").Run(t.Context(), sealed[0])
		var got person
		if err != nil || json.Unmarshal([]byte(opened[0]), &got) != nil || got != want {
			t.Fatal(opened, err)
		}
	})
}

func TestMetadataAndTablesOfAMessage(t *testing.T) {
	from := transforms.Message{
		Topic: "shop.orders_7", Partition: 3, Offset: 42, Timestamp: time.UnixMilli(1500), Key: []byte{0xff},
		Headers: []transforms.Header{{Key: "a", Value: []byte("old")}, {Key: "b"}, {Key: "a", Value: []byte("new")}},
	}
	got, err := start(
		t,
		metadataSpec,
		`metadata_fields { Database = d, Table = t, EventTime = e, Partition = p, Offset = o, Key = k, Headers = h, "Header:a" = a }`,
		"",
	).
		RunMessage(t.Context(), from, "{}")
	if want := `{"d":null,"t":"shop.orders_7","e":1500,"p":3,"o":42,"k":"/w==","h":"{\"a\":\"new\",\"b\":null}","a":"new"}`; err != nil ||
		!slices.Equal(got, []string{want}) {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	for options, want := range map[string]int{`table_pattern = ".*orders_\\d"`: 1, "table_pattern = shop": 0,
		"database_pattern = shop": 0} {
		got, err := start(t, tableFilterSpec, options, "").RunMessage(t.Context(), from, "{}")
		if err != nil || len(got) != want {
			t.Errorf("%s: %s, %v", options, got, err)
		}
	}
}
