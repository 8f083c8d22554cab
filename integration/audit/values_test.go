//go:build integration

package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// sample is a column's type, a value in JSON that the column stores in another form, and SQL for a value near to it.
type sample struct{ columnType, value, other string }

var commonSamples = []sample{
	{"varchar(20)", `"Ann "`, "'ann '"},
	{"varchar(3)", `""`, "NULL"},
	{"text", `"中文 é"`, "'中文 e'"},
	{"char(5)", `"ab "`, "'AB'"},
	{"decimal(8,2)", "1.005", "1.02"},
	{"decimal(30,10)", "12345678901234567890.1234567890", "12345678901234500000"},
	{"decimal(8,2)", "1e2", "100.01"},
	{"bigint", "9223372036854775807", "9223372036854775806"},
	{"boolean", "true", "false"},
	{"double precision", "0.1", "0.10000000000000003"},
	{"double precision", "1.7e300", "1.6e300"},
	{"double precision", "-2.2250738585072014e-308", "-2.2250738585072e-308"},
	{"date", `"0999-02-28"`, "'0999-02-27'"},
	{"time(1)", `"23:59:58.96"`, "'23:59:58.8'"},
	{"json", `{"b": [1.50, 1e2, "é"], "a": null}`, `'{"b": [1.5, 100, "É"], "a": null}'`},
}

var mysqlSamples = []sample{
	{"float", "16777217.123", "16777220"},
	{"float(7,2)", "1.239", "1.25"},
	{"datetime", `"2024-02-29 23:59:59.7"`, "'2024-02-29 23:59:58'"},
	{"datetime(3)", `"2024-02-29 10:00:00.100"`, "'2024-02-29 10:00:00.101'"},
	{"timestamp(2) NULL", `"2024-07-01T10:00:00.126+02:00"`, "'2024-07-01 10:00:00'"},
	{"time", `"-100:00:00"`, "'100:00:00'"},
	{"year", "2024", "2025"},
	{"year", "24", "1924"},
	{"bit(10)", "513", "512"},
	{"int(5) unsigned zerofill", "42", "43"},
	{"bigint unsigned", "18446744073709551615", "1"},
	{"enum('Low','High')", `"high"`, "'Low'"},
	{"set('a','b','c')", `"c,a"`, "'a'"},
	{"binary(4)", `"AAE="`, "x'0002'"},
	{"blob", `""`, "x'00'"},
	{"point", `{"type":"Point","coordinates":[1.5,2]}`, "POINT(1.5, 3)"},
	{"varchar(5) CHARACTER SET latin1", `"é€"`, "'e'"},
	{"varchar(2)", `"ab   "`, "'a'"},
}

var postgresSamples = []sample{
	{"real", "16777217.123", "16777220"},
	{"double precision", `"-Infinity"`, "'Infinity'"},
	{"numeric", `"NaN"`, "0"},
	{"timestamp(0)", `"1999-02-28 23:59:58.5"`, "'1999-02-28 23:59:50'"},
	{"timestamp", `"2024-02-29 10:00:00.1234567"`, "'2024-02-29 10:00:00.123456'"},
	{"timestamp", `"infinity"`, "'-infinity'"},
	{"timestamptz(2)", `"2024-07-01T10:00:00.126+02:00"`, "'2024-07-01 10:00:00Z'"},
	{"timetz", `"10:00:00+02"`, "'10:00:00+03'"},
	{"interval", `"PT90M"`, "'91 minutes'"},
	{"uuid", `"A0EEBC999C0B4EF8BB6D6BB9BD380A11"`, "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12'"},
	{"jsonb", `{"b":1,"a":12345678901234567890123}`, `'{"b":1,"a":12345678901234567890124}'`},
	{"numeric(4,1)[]", "[1.25, null]", "'{1.2,NULL}'"},
	{"text[]", `["a b", "", "c"]`, `'{"a b","",C}'`},
	{"inet", `"2001:0db8:0000::1"`, "'::1'"},
	{"bit(4)", `"0101"`, "B'0111'"},
	{"bytea", `"AAE="`, `'\x0002'`},
	{"tstzrange", `"[2024-01-01 10:00, 2024-01-02 10:00)"`, "'empty'"},
	{"money", `"1.5"`, "2"},
	{"varchar(2)", `"ab   "`, "'a'"},
}

var sqliteSamples = []sample{
	{"timestamp", `"2024-07-01T10:00:00.126+02:00"`, "'2024-07-01 10:00:00'"},
	{"blob", `""`, "x'00'"},
	{"uuid", `"12345678901234567890123"`, "'x'"},
	{"json", "1.0", "2"},
	{"", "true", "0"},
}

func TestValuesAreComparedAsTheirColumnsStoreThem(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		samples := slices.Concat(commonSamples, mysqlSamples)
		if o.SQL == e2e.SQLite {
			samples = slices.Concat(commonSamples, sqliteSamples)
		} else if o.SQL.IsPostgres() {
			samples = slices.Concat(commonSamples, postgresSamples)
		}
		var columns, members, changes, names []string
		for i, each := range samples {
			name := fmt.Sprint("c", i)
			names = append(names, name)
			columns = append(columns, name+" "+each.columnType)
			members = append(members, fmt.Sprintf("%q:%s", name, each.value))
			changes = append(changes, name+" = "+each.other)
		}
		message := `{"id":1,` + strings.Join(members, ",") + "}"
		s := job(t, o, e2e.Job{Env: "job.time_zone = Asia/Shanghai"},
			[]string{"CREATE TABLE t (id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")"}, message)
		if letters := s.Letters(); len(letters) > 0 {
			t.Fatalf("the row was rejected: %s", letters[0].Message)
		}
		e2e.Equal(t, "checked", expect(t, s).Checked, 1)
		s.Exec("UPDATE t SET " + strings.Join(changes, ", "))
		expect(t, s, "different 1 "+strings.Join(names, " "))
		repair(t, s)

		// With no key, all those values together tell rows apart.
		s.Exec("CREATE TABLE copied (id int, " + strings.Join(columns, ", ") + ")")
		s.WriteJob(e2e.Job{Env: "job.time_zone = Asia/Shanghai", Sink: "table = copied"})
		expect(t, s, "missing 1")
		repair(t, s)
		s.Exec("INSERT INTO copied SELECT * FROM copied")
		expect(t, s, "extra 1")
		repair(t, s)
	})
}

func TestKeysAreMatchedByTheirCollationAndReadInPages(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		var messages []string
		for i, id := range []string{"a", "A", "é", "e", "b ", "b", "ss", "s", "it's"} {
			for part := range 3 {
				messages = append(messages, fmt.Sprintf(`{"id":%q,"day":"2024-01-0%d","n":%d}`, id, part+1, i))
			}
		}
		s := job(t, o, e2e.Job{Sink: "table = t, primary_keys = [id, day]"},
			[]string{"CREATE TABLE t (id varchar(9), day date, n int, PRIMARY KEY (id, day))"}, messages...)
		r := verify(t, s, "--rate", "50") // which makes pages of five rows
		e2e.EqualList(t, "findings", r.briefs())
		e2e.Equal(t, "checked", r.Checked, s.Count("t"))
		e2e.Equal(t, "unknown", r.Unknown, 0)

		s.Exec("UPDATE t SET id = 'IT''S' WHERE n = 8 AND day = '2024-01-01'")
		if len(verify(t, s).findings) != 1 {
			t.Error("a change of a key's case went unseen")
		}
		repair(t, s)
	})
}
