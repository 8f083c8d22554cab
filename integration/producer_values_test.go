//go:build integration

package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const inShanghai = `job.time_zone = "Asia/Shanghai"`

// tableFor spells a table that is written for PostgreSQL in the sandbox's dialect.
func tableFor(o e2e.Options, postgres string) string {
	if o.SQL.IsPostgres() {
		return postgres
	}
	return strings.NewReplacer("timestamptz", "timestamp NULL", "timestamp(", "datetime(", "bytea", "varbinary(9)",
		"jsonb", "json").
		Replace(postgres)
}

func TestDebeziumWithoutSchemasIsReadByTheColumn(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(
			t,
			o,
			tableFor(o, `CREATE TABLE t (id int PRIMARY KEY, born date, at timestamp(6), old timestamp(6), opens time(6),
			price decimal(12,2), total decimal(12,2), data bytea, flags bit(12))`),
		)
		s.WriteJob(e2e.Job{
			Env: inShanghai,
			Source: `format = debezium_json, schema = auto, ignore_fields = [day, cost]
				debezium_time_unit { t.old = us }, debezium_decimal_mode { cost = precise }`,
			Transform: `Copy { fields { price = cost } }, Sql { query = "select *, day as born from dual" }`,
		})
		for id, fields := range []string{
			`"day":19792,"at":1710037800000,"opens":1200000000,"cost":"+123","data":"3q2+7w==","flags":"AQg="`,
			`"day":-3650,"at":1710037800048491,"old":1209600000000`,
			`"total":"1234"`,
			`"at":189302400000000`,
			`"data":"deadbeef"`,
			`"total":"1.005"`,
			`"added":10`,
			`"added":10.5`,
		} {
			s.Produce(
				fmt.Sprintf(`{"op":"c","after":{"id":%d,%s},"source":{"connector":"mysql","db":"shop","table":"t"}}`, id, fields),
			)
		}
		s.Run("check").
			Expect(0, "total could be digits or base64", "at could be a time in more than one unit",
				"data could be hex or base64")
		s.Run("run").Expect(0, "holds its values as Debezium sends them")
		expectLetters(t, s, "2 SINK BAD_VALUE total", "3 SINK BAD_VALUE at", "4 SINK BAD_VALUE data",
			"5 SINK BAD_VALUE total")
		e2e.EqualList(t, "the rows that are right", s.Rows(`SELECT id FROM t
			WHERE born = '2024-03-10' AND at = '2024-03-10 02:30:00' AND opens = '00:20:00' AND price = -3036.89 AND length(data) = 4 AND flags = b'100000000001'
				OR born = '1960-01-04' AND at = '2024-03-10 02:30:00.048491' AND old = '1970-01-15'
				OR id = 6 AND added = 10 OR id = 7 AND added = 10.5 ORDER BY id`), "0", "1", "6", "7")

		s.Act(0, "replay", "--id", s.Queue()[0].ID, "--set", `total="1234"`)
		e2e.EqualList(t, "the digits that a person gave", s.Rows("SELECT id FROM t WHERE total = 1234"), "2")
	})
}

func TestMaxwellsDocumentsAndTimestamps(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, tableFor(o, "CREATE TABLE t (id int PRIMARY KEY, j jsonb, moment timestamptz, wall timestamp(0))"))
		s.WriteJob(e2e.Job{Env: inShanghai, Source: "format = maxwell_json, schema = auto"})
		s.Produce(`{"type":"insert","data":{"id":1,"j":"123","moment":"1970-01-02 00:00:00","wall":"2024-03-10 02:30:00"}}`,
			`{"type":"insert","data":{"id":2,"j":[1]}}`)
		s.Run("run").Expect(0)
		epoch := "UNIX_TIMESTAMP(moment)"
		if o.SQL.IsPostgres() {
			epoch = "extract(epoch FROM moment)"
		}
		e2e.EqualList(t, "the documents", s.Rows("SELECT j FROM t ORDER BY id"), `"123"`, "[1]")
		e2e.EqualList(t, "the times", s.Rows("SELECT id FROM t WHERE wall = '2024-03-10 02:30:00' AND "+epoch+" = 86400"),
			"1")
	})
}

func TestOggsDatesNeedNoSchema(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (id int PRIMARY KEY, seen timestamp)")
	s.WriteJob(e2e.Job{Source: "format = ogg_json, schema = auto"})
	s.Produce(`{"op_type":"I","after":{"ID":1,"SEEN":"2023-05-06:07:08:09.250000000"}}`)
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the row", s.Rows("SELECT id FROM t WHERE seen LIKE '2023-05-06 07:08:09.25%'"), "1")
}

func TestCheckSaysWhatDebeziumHasChanged(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, n int, big decimal(20,0))")
		s.WriteJob(e2e.Job{Source: "format = debezium_json, schema = auto"})
		event := func(fields string) string {
			return `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"n","type":"int32","optional":true,"default":7}]}]},` +
				`"payload":{"op":"c","after":{"id":1,` + fields + `},"source":{"connector":"mysql"}}}`
		}
		s.Produce(event(`"n":7,"big":-1`))
		s.Run("check").Expect(0, "replace.null.with.default=false", "bigint.unsigned.handling.mode=precise")
		s.Produce(event(`"n":null`))
		if said := s.Run("check").Expect(0).Output(); strings.Contains(said, "replace.null") {
			t.Errorf("a null shows that the converter keeps them, and check says:\n%s", said)
		}
	})
}

func TestAKcatFileGivesKeysHeadersAndTombstones(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (id int PRIMARY KEY, who text)")
	s.WriteJob(e2e.Job{
		Transform: `Metadata { metadata_fields { "Header:who" = who } }`,
		Sink:      upsertByID + ", delete_on_tombstone = true",
	})
	file := inputFile(t, s, "dump.jsonl",
		`{"key":"{\"id\":1}","payload":"{\"id\":1}"}`,
		`{"headers":["who","ann"],"key":"{\"id\":2}","payload":"{\"id\":2}"}`,
		`{"key":"{\"id\":1}","payload":null}`)
	s.Run("try", file, "--as", "kcat").Expect(0, `"who":"ann"`, `-D {"id":1`)
	s.Run("feed", file, "--as", "kcat").Expect(0, "Sent 3 messages")
	s.Run("run").Expect(0)
	expectRows(t, s, "2|ann")
}
