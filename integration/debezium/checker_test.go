//go:build integration

package debezium

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// A reading makes MySQL and PostgreSQL spell equal values alike. The servers do most of that work, and Spillway's own
// code does none.
type reading struct {
	// mysql and postgres are expressions, with ? for the column.
	mysql, postgres string
	// tidy, unless nil, removes what is only a difference of spelling.
	tidy func(string) string
}

var (
	asText     = reading{"?", "?::text", nil}
	asNumber   = reading{"?", "?::text", withoutTrailingZeros}
	asBoolean  = reading{"? + 0", "?::int", nil}
	asFloat    = reading{"CAST(? AS DOUBLE)", "?::float8::text", shortestFloat}
	asBits     = reading{"BIN(?)", "?::text", func(bits string) string { return strings.TrimLeft(bits, "0") }}
	asBytes    = reading{"HEX(?)", "upper(encode(?, 'hex'))", nil}
	asTime     = reading{"CAST(? AS CHAR)", "?::text", withoutTrailingZeros}
	asMoment   = reading{"CAST(? AS CHAR)", "(? AT TIME ZONE 'UTC')::text", withoutTrailingZeros}
	asJSON     = reading{"?", "to_jsonb(?)::text", sortedJSON}
	asPoint    = reading{"CONCAT(ST_X(?), ' ', ST_Y(?))", "?[0] || ' ' || ?[1]", nil}
	asGeometry = reading{mysql: "CONCAT(ST_SRID(?), ' ', ST_AsText(?))"}
)

var trailingZeros = regexp.MustCompile(`\.0*$|(\.\d*[1-9])0+$`)

func withoutTrailingZeros(text string) string { return trailingZeros.ReplaceAllString(text, "$1") }

func shortestFloat(text string) string {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return text
	}
	return strconv.FormatFloat(number, 'g', -1, 64)
}

func sortedJSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return text
	}
	return spell(document)
}

func spell(document any) string {
	var parts []string
	switch document := document.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(document)) {
			parts = append(parts, strconv.Quote(key)+":"+spell(document[key]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, item := range document {
			parts = append(parts, spell(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case json.Number:
		exact, _ := new(big.Rat).SetString(document.String())
		return exact.RatString()
	default:
		return fmt.Sprintf("%#v", document)
	}
}

// readTable returns a table's cells by key. With no key, the whole row and its number among its equals stand for one.
func readTable(t *testing.T, db *e2e.Database, table table, readingOf func(column) reading) map[string][]string {
	t.Helper()
	var expressions []string
	for _, column := range table.columns {
		expression := readingOf(column).mysql
		if db.Server.IsPostgres() {
			expression = readingOf(column).postgres
		}
		expressions = append(expressions, strings.ReplaceAll(expression, "?", column.name))
	}
	rows, err := db.DB.QueryContext(t.Context(), "SELECT "+strings.Join(expressions, ", ")+" FROM "+table.name)
	if err != nil {
		t.Fatalf("reading %s: %v", table.name, err)
	}
	defer rows.Close()

	values := make([]sql.NullString, len(table.columns))
	targets := make([]any, len(values))
	for i := range values {
		targets[i] = &values[i]
	}
	found := map[string][]string{}
	equals := map[string]int{}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			t.Fatalf("reading %s: %v", table.name, err)
		}
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = readingOf(table.columns[i]).cell(value)
		}
		key := strings.Join(cells[:table.keys], ", ")
		if table.keys == 0 {
			row := strings.Join(cells, ", ")
			equals[row]++
			key = fmt.Sprint(row, " #", equals[row])
		}
		found[key] = cells
	}
	if err := rows.Err(); err != nil {
		t.Fatalf("reading %s: %v", table.name, err)
	}
	return found
}

func (r reading) cell(value sql.NullString) string {
	switch {
	case !value.Valid:
		return "NULL"
	case r.tidy == nil:
		return strconv.Quote(value.String)
	default:
		return strconv.Quote(r.tidy(value.String))
	}
}

// compare reports each way in which a copy differs from its source, and returns how many cells it compared. Unless it
// is nil, inTarget adapts a reading to the type that the target's column has.
func compare(
	t *testing.T, source, target *e2e.Database, table table, inTarget func(column, reading) reading,
) (cells int) {
	t.Helper()
	readingOf := func(c column) reading {
		// Between two PostgreSQLs the spelling counts too, but Debezium sends a numeric of no fixed scale without its last
		// zeros.
		isKept := inTarget == nil || c.own != "hstore"
		if source.Server.IsPostgres() && target.Server.IsPostgres() && c.own != "numeric" && isKept {
			return asText
		}
		return c.reading
	}
	want := readTable(t, source, table, readingOf)
	got := readTable(t, target, table, func(c column) reading {
		if inTarget == nil {
			return readingOf(c)
		}
		return inTarget(c, readingOf(c))
	})
	if len(want) == 0 {
		t.Errorf("%s: the workload left no row to compare", table.name)
	}

	keysByDifference := map[string][]string{}
	note := func(difference, key string) { keysByDifference[difference] = append(keysByDifference[difference], key) }
	for key, row := range want {
		if got[key] == nil {
			note("is missing", key)
			continue
		}
		for i, cell := range row {
			cells++
			if got[key][i] != cell {
				note(fmt.Sprintf("has %s = %.120s, want %.120s", table.columns[i].name, got[key][i], cell), key)
			}
		}
	}
	for key := range got {
		if want[key] == nil {
			note("is not in the source", key)
		}
	}
	for _, difference := range slices.Sorted(maps.Keys(keysByDifference)) {
		keys := keysByDifference[difference]
		t.Errorf("%s: the row (%.200s) %s; %d such rows", table.name, slices.Min(keys), difference, len(keys))
	}
	return cells
}
