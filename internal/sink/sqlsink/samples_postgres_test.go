package sqlsink

import "strings"

const foldedCollation = `CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level1', deterministic = false)`

// postgresSetUp makes what the random tables use.
var postgresSetUp = []string{
	foldedCollation,
	`CREATE TYPE state AS ENUM ('new', 'paid', 'it''s', '')`,
	`CREATE DOMAIN code AS varchar(6) CHECK (VALUE <> 'A')`,
	`CREATE DOMAIN positive AS int CHECK (VALUE >= 0)`,
	`CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN IF NEW.n = 17 THEN RAISE 'no'; END IF; NEW.f := COALESCE(NEW.f, NEW.n); RETURN NEW; END $$`,
}

var (
	// Numbers may arrive in any spelling of JSON's, and as booleans.
	numberSpellings = all(means(`3.0`, 3), means(`1e2`, 100), means(`"1e1"`, 10), means(`true`, 1),
		same(`" 7"`, `"+7"`, `"007"`))
	postgresJunk    = all(numberSpellings, same(`"abc"`, `""`, `"12abc"`, `"NaN"`, `"Infinity"`, `"-inf"`, `[1]`))
	postgresNumbers = all(
		postgresJunk[1:],
		same(`1.005`, `-1.005`, `0.004`, `-0.004`, `999.994`, `999.995`, `1000`, `1.2345e-1`, `1e-30`, `-0`,
			`12345678901234567890.1234567890123`, `1e40`, `10000.00010000`, `0.00000001`),
	)
	postgresFloats = all(postgresJunk,
		same(`0.1`, `16777217`, `3.4028234e38`, `3.4028236e38`, `1e39`, `1e-46`, `1.7976931348623157e308`, `1e309`, `-0.0`))
	postgresStamps = all(
		unrealDates,
		zonedTimes,
		texts("2023-02-29", "soon", "", "0001-01-01", "1999-12-31 23:59:59.5", "2023-12-31 23:59:59.9", "infinity",
			"2024-01-01 00:00:00.1234565", "1969-12-31 23:59:59.9995", "9999-12-31 23:59:59.9999", "2024-01-01 25:00:00"),
	)
	postgresDocuments = all(texts("{", "abc", "", `"é😀"`, "1e999", `"\u0000"`), same(`{"k":"\u0000"}`, `{"b":1, "a":2}`),
		means(`true`, "true"))
)

const someUUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

func postgresInteger(sql string, edges ...string) columnType {
	return columnType{
		sql:    sql,
		preset: "7",
		good:   same(`0`, `1`, `42`, `"99"`),
		odd:    all(same(edges...), same(`-1`, `1e30`, `1.5`), postgresJunk),
	}
}

// postgresText leaves NUL, which no column takes, to the odd values.
func postgresText(sql string) columnType {
	kind := columnType{sql: sql, preset: "'d'", odd: oddTexts}
	for _, s := range texts(awkward...) {
		if strings.Contains(s.json, `\u0000`) {
			kind.odd = all(kind.odd, []sample{s})
		} else {
			kind.good = append(kind.good, s)
		}
	}
	return kind
}

var postgresTypes = []columnType{
	postgresInteger("SMALLINT", `32767`, `32768`, `-32768`, `-32769`),
	postgresInteger("INT", `2147483647`, `2147483648`, `-2147483648`),
	postgresInteger("BIGINT", `9223372036854775807`, `9223372036854775808`, `-9223372036854775808`),
	postgresInteger("positive", `2147483648`),
	{
		sql:    "BOOLEAN",
		preset: "TRUE",
		good:   same(`true`, `false`, `0`, `1`),
		odd:    all(booleanTexts, same(`2`, `"abc"`, `"t"`, `"yes"`, `"OFF"`, `"n"`)),
	},
	{sql: "NUMERIC(5,2)", preset: "1.5", good: same(`0`, `1.5`, `1.50`, `-12.34`, `"3.25"`), odd: postgresNumbers},
	{sql: "NUMERIC(38,12)", preset: "1", good: same(`9007199254740993`, `0.000000000001`, `10000`), odd: postgresNumbers},
	{sql: "NUMERIC", preset: "1", good: same(`0`, `-0.5`, `1.50`, `123456789.000010`, `100000000`), odd: postgresNumbers},
	{sql: "REAL", preset: "1.5", good: same(`0`, `0.1`, `-2.5`), odd: postgresFloats},
	{sql: "DOUBLE PRECISION", preset: "1.5", good: same(`0`, `0.1`, `1e100`, `0.30000000000000004`), odd: postgresFloats},
	postgresText("CHAR(6)"),
	postgresText("VARCHAR(6)"),
	postgresText("TEXT"),
	postgresText("code"),
	{sql: "BYTEA", preset: "'d'", good: binaryType("").good, odd: notBase64},
	{
		sql:    "state",
		preset: "'paid'",
		good:   texts("new", "paid", "it's", ""),
		odd:    all(texts("PAID", "paid ", "lost"), same(`1`)),
	},
	{
		sql:    "UUID",
		preset: "'" + someUUID + "'",
		good:   texts(someUUID, "00000000-0000-0000-0000-000000000000"),
		odd: texts(strings.ToUpper(someUUID), "{"+someUUID+"}", strings.ReplaceAll(someUUID, "-", ""),
			"a0ee-bc99"+someUUID[8:], someUUID+"0", "{"+someUUID, ""),
	},
	{
		sql:    "JSON",
		preset: "'[]'",
		noKey:  true,
		good:   all(same(`{"a":[1,"x\ty\\"]}`, `[]`, `1.50`), texts(`{"b": null}`)),
		odd:    postgresDocuments,
	},
	{
		sql:    "JSONB",
		preset: "'[]'",
		good:   all(same(`{"a":[1,"x\ty\\"]}`, `[]`, `1.50`), texts(`{"b": null}`)),
		odd:    postgresDocuments,
	},
	{
		sql:    "VARCHAR(4)[]",
		preset: "'{}'",
		good:   all(means(`[]`, "{}"), means(`["a,b",null,"NULL","\\\"{"]`, `{"a,b",NULL,"NULL","\\\"{"}`)),
		odd: all(texts("{a,b}", "{a", "a"), means(`["toolong"]`, "{toolong}"), means(`[["a"],["b"]]`, "{{a},{b}}"),
			means(`[["a"],"b"]`, "{{a},b}"), same(`1`)),
	},
	{
		sql:    "INT[]",
		preset: "'{1}'",
		good:   all(means(`[1,-2]`, "{1,-2}"), means(`"[3]"`, "{3}")),
		odd:    all(means(`[1.5]`, "{1.5}"), means(`["x"]`, "{x}")),
	},
	{
		sql:    "INET",
		preset: "'::1'",
		good:   texts("192.0.2.1", "2001:db8::/32"),
		odd:    all(texts("x", "", "1\x00"), same(`5`, `true`)),
	},
	{sql: "INTERVAL", preset: "'1 day'", good: texts("2 hours", "P1D"), odd: all(texts("soon"), same(`5`))},
	{sql: "TSVECTOR", preset: "''", good: texts("a b"), odd: texts("'open", "a:0")},
	{sql: "DATE", preset: "'2020-01-01'", good: texts("2024-02-29", "1999-12-31"), odd: all(dates, texts("-infinity"))},
	{sql: "TIME(3)", preset: "'01:02:03'", good: texts("00:00:00", "12:00:00.125"), odd: clocks},
	{sql: "TIMESTAMP", preset: "'2020-01-01'", good: goodStamps, odd: postgresStamps},
	{sql: "TIMESTAMP(0)", preset: "'2020-01-01'", good: goodStamps, odd: postgresStamps},
	{sql: "TIMESTAMPTZ(3)", preset: "'2020-01-01'", good: goodStamps, odd: postgresStamps},
}
