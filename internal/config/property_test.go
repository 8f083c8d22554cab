package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// block is an object whose values are strings, numbers, booleans or blocks.
type block []entry

type entry struct {
	key   string
	value any
}

func (b block) MarshalJSON() ([]byte, error) {
	members := make([]string, len(b))
	for i, e := range b {
		value, err := json.Marshal(e.value)
		if err != nil {
			return nil, err
		}
		members[i] = fmt.Sprintf("%q:%s", e.key, value)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// hocon writes a block's members, in any of the ways that mean the same.
func (b block) hocon(t *rapid.T) string {
	either := func(ways ...string) string { return rapid.SampledFrom(ways).Draw(t, "spelling") }
	var text strings.Builder
	for _, e := range b {
		text.WriteString(either(e.key, `"`+e.key+`"`))
		switch value := e.value.(type) {
		case block:
			text.WriteString(either(" ", " = ", " =\n") + "{" + value.hocon(t) + "}")
		case string:
			quoted, _ := json.Marshal(value)
			text.WriteString(either("=", " : ") + either(string(quoted), `"""`+value+`"""`))
		default:
			text.WriteString(either("\t=\t", ":") + either(fmt.Sprint(value), fmt.Sprintf(`"%v"`, value)))
		}
		text.WriteString(either("\n", "\r\n", ", ", " # a comment\n", ", // a comment\n"))
	}
	return text.String()
}

func TestHOCONAndJSONGiveTheSameJob(t *testing.T) {
	name := rapid.StringMatching(`[a-z][a-z0-9_]{0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		oneOf := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "value") }
		var fields, chain block
		for _, field := range rapid.SliceOfNDistinct(name, 1, 5, rapid.ID).Draw(t, "fields") {
			fields = append(fields, entry{"f_" + field, oneOf("int", "string", "decimal(10,2)", "array<string>")})
		}
		for _, field := range rapid.SliceOfN(name, 0, 3).Draw(t, "added") {
			chain = append(chain, entry{"Mark", block{{"adds", "new_" + field}, {"needs", fields[0].key}}})
		}
		password := rapid.StringMatching(`[a-z#/\\{}:=, '中]{0,12}`).Draw(t, "password")
		env := block{
			{"job.name", name.Draw(t, "name")},
			{"job.mode", oneOf("BATCH", "streaming")},
			{
				"error_handler",
				block{
					{"mode", oneOf("LOG", "ROUTE")},
					{"dlq", block{{"topic", "letters"}}},
					{"include_original_data", false},
					{
						"max_error_records",
						rapid.Int64Min(0).Draw(t, "limit"),
					},
					{"max_error_ratio", rapid.Float64Range(0, 1).Draw(t, "ratio")},
				},
			},
			{"sink_error_handler", block{{"include_original_data", rapid.Bool().Draw(t, "keep")}}},
		}
		source := block{
			{"Kafka", block{{"bootstrap.servers", "k:1,l:2"}, {"topic", "in"}, {"schema", block{{"fields", fields}}}}},
		}
		sink := block{
			{"Jdbc", block{{"url", "jdbc:mariadb://db/shop"}, {"password", password}, {"table", name.Draw(t, "table")}}},
		}

		listed := func(plugins block) []block {
			list := []block{}
			for _, plugin := range plugins {
				list = append(list, append(slices.Clone(plugin.value.(block)), entry{"plugin_name", plugin.key}))
			}
			return list
		}
		asJSON, err := json.MarshalIndent(
			block{{"env", env}, {"source", listed(source)}, {"transform", listed(chain)}, {"sink", listed(sink)}}, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		asHOCON := block{{"sink", sink}, {"transform", chain}, {"source", source}, {"env", env}}.hocon(t)

		fromJSON, jsonErr := parse(string(asJSON))
		fromHOCON, hoconErr := parse(asHOCON)
		if jsonErr == nil && hoconErr == nil {
			fromJSON.FileVersion = fromHOCON.FileVersion // it tells files apart, and these are two
		}
		if jsonErr != nil || hoconErr != nil || !reflect.DeepEqual(fromJSON, fromHOCON) {
			t.Fatalf("%s\n%+v, %v\n%s\n%+v, %v", asJSON, fromJSON, jsonErr, asHOCON, fromHOCON, hoconErr)
		}
		if got := fromHOCON.Database.Password.Reveal(); got != password || len(fromHOCON.Chain) != len(chain) {
			t.Fatalf("got the password %q and %d transforms from\n%s", got, len(fromHOCON.Chain), asHOCON)
		}
	})
}

const jobWithPasswords = `env {
job.name = orders
budget { redis_url = "redis://:hunter2@r:6379/0" }
error_handler {
mode = ROUTE
sink { plugin_name = Jdbc, url = "jdbc:mysql://db/logs?user=etl&password=hunter2&useSSL=false", password = hunter2, table = e }
}
}
source { Kafka { bootstrap.servers = "k:9092", topic = in } }
sink { Jdbc {
url = "jdbc:mysql://etl:hunter2@db:3306/shop"
password = "hunter2"
properties { password = """hunter2""" }
table = t
} }
`

// slips are what a hand may type, or leave out, in place of a character.
var slips = []string{
	"",
	" ",
	"\n",
	`"`,
	"'",
	"“",
	"{",
	"}",
	"[",
	"]",
	",",
	"=",
	":",
	"#",
	"/",
	"?",
	"&",
	"@",
	"$",
	"${",
	`\`,
	"%",
	"x",
}

func passwordIn(text string) (leak string) {
	job, err := parse(text)
	said := fmt.Sprint(err)
	if err == nil {
		said = strings.Join(job.Warnings, "\n")
	}
	if strings.Contains(said, "hunter2") {
		return said
	}
	return ""
}

func TestNoSingleSlipShowsAPassword(t *testing.T) {
	if job, err := parse(jobWithPasswords); err != nil || job.Warnings != nil {
		t.Fatalf("the job itself is not sound: %v", err)
	}
	for i := range len(jobWithPasswords) {
		// Slips far from a password are left to the property below.
		before := jobWithPasswords[max(i-8, 0):i]
		after := jobWithPasswords[i:min(i+11, len(jobWithPasswords))]
		if !strings.Contains(before, "hunter2") && !strings.Contains(after, "hunter2") {
			continue
		}
		for _, slip := range slips {
			for removed := range 2 {
				text := jobWithPasswords[:i] + slip + jobWithPasswords[i+removed:]
				if leak := passwordIn(text); leak != "" {
					t.Errorf("%q: %s", text[max(i-20, 0):i+12], leak)
				}
			}
		}
	}
}

func TestNoMutationShowsAPassword(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := strings.SplitAfter(jobWithPasswords, "\n")
		for range rapid.IntRange(1, 4).Draw(t, "mutations") {
			line := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
			other := rapid.IntRange(0, len(lines)-1).Draw(t, "other")
			switch text := lines[line]; rapid.IntRange(0, 3).Draw(t, "kind") {
			case 0:
				lines[line] = lines[other]
				lines[other] = text
			case 1:
				lines[line] = lines[other]
			default:
				from := rapid.IntRange(0, len(text)).Draw(t, "from")
				to := min(from+rapid.IntRange(0, 2).Draw(t, "length"), len(text))
				lines[line] = text[:from] + rapid.SampledFrom(slips).Draw(t, "slip") + text[to:]
			}
		}
		if leak := passwordIn(strings.Join(lines, "")); leak != "" {
			t.Fatalf("%s\n%s", strings.Join(lines, ""), leak)
		}
	})
}
