package sqlsink

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
)

// sample is a field of a message, and what the oracle binds for it.
type sample struct {
	json string
	arg  any
	// ruledOut is a value that the value rules reject, whatever the server would do.
	ruledOut bool
}

// same gives the oracle each value as it is, with any number but an integer as its text.
func same(texts ...string) (samples []sample) {
	for _, text := range texts {
		s := sample{json: text, arg: text}
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			s.arg = n
		} else if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			s.arg = n
		} else if strings.ContainsAny(text[:1], `"tfn`) {
			s.arg = nil
			if err := json.Unmarshal([]byte(text), &s.arg); err != nil {
				panic(err)
			}
		}
		samples = append(samples, s)
	}
	return samples
}

func texts(values ...string) (samples []sample) {
	for _, value := range values {
		quoted, _ := json.Marshal(value)
		samples = append(samples, sample{json: string(quoted), arg: value})
	}
	return samples
}

func blobs(values ...string) (samples []sample) {
	for _, value := range values {
		samples = append(samples,
			sample{json: `"` + base64.StdEncoding.EncodeToString([]byte(value)) + `"`, arg: []byte(value)})
	}
	return samples
}

func means(text string, arg any) []sample { return []sample{{json: text, arg: arg}} }

func ruledOut(values ...string) (samples []sample) {
	for _, value := range values {
		samples = append(samples, sample{json: value, ruledOut: true})
	}
	return samples
}

func all(lists ...[]sample) (samples []sample) {
	for _, list := range lists {
		samples = append(samples, list...)
	}
	return samples
}

// Every way in which the value rules differ from a strict INSERT is here or at oracle.insert.
var (
	// A fraction in an integer column is rejected, where a server would round it.
	fractions = ruledOut(`1.5`, `"2.5"`, `-0.4`)
	// Zero dates are rejected on every server, and so is a spelling that is ambiguous.
	unrealDates = ruledOut(`"0000-00-00"`, `"2024-00-10"`, `"0000-00-00 00:00:00"`, `"03/04/24"`)
	// Booleans may arrive as text.
	booleanTexts = all(means(`"true"`, 1), means(`"FALSE"`, 0))
	// Times may carry a zone or be epoch numbers.
	zonedTimes = all(means(`"2024-03-01T02:00:00+05:00"`, "2024-02-29 21:00:00"),
		means(`1700000000000`, "2023-11-14 22:13:20"))
	// JSON carries bytes as base64.
	notBase64 = ruledOut(`"not base64!"`)
	// SQLite would store anything in any column, so there a value must suit the declared type.
	notNumbers = ruledOut(`"abc"`, `""`, `"12abc"`, `"NaN"`, `[1]`)
	notDates   = ruledOut(`"2023-02-29"`, `"soon"`, `""`)
)

// columnType has values that always fit, and odd ones that are on or over the edge.
type columnType struct {
	sql, preset string
	good, odd   []sample
	// noKey is a type that cannot be in a unique key as it is.
	noKey bool
}

var (
	awkward = []string{
		"",
		"a",
		"A",
		"a ",
		" a",
		"a\tb",
		"a\nb",
		"\r\n",
		`\`,
		`a\`,
		`\N`,
		`\\n`,
		"NULL",
		"'",
		`"`,
		"''",
		`\'`,
		"a\x00b",
		"\x00",
		"\x1a",
		"?",
		"%_",
		"-- x",
		"/*",
	}
	oddTexts = all(
		texts("é", "É", "€", "ß", "\u0081", "я", "日本", "😀", "\ufeffa", "éééééé", "ééééééé", "abcdef", "abcdefg", "abcdef  ",
			"abcdef\t", "abcdef\n ", "abcdef\u00a0", "abcdef\x00", strings.Repeat("x", 255), strings.Repeat("x", 256),
			strings.Repeat("é", 128), strings.Repeat("x", 255)+"  "),
		same(`12`, `1.50`),
	)
	junk = same(`"abc"`, `""`, `"12abc"`, `"NaN"`, `"Infinity"`, `"1.5x"`, `[1]`, `" 7"`, `"+7"`, `"007"`, `"1e1"`,
		`true`)
	decimals = all(
		junk,
		same(`1.005`, `-1.005`, `0.004`, `-0.004`, `999.99`, `999.994`, `999.995`, `-999.995`, `1000`, `1e2`, `1e3`,
			`1.2345e-1`, `1e-30`, `0.5`, `-0.5`, `-0`, `-1`, `99999.5`, `12345678901234567890.1234567890123`, `1e40`),
	)
	floats = all(
		junk,
		same(`0.1`, `-1.5`, `16777217`, `3.4028234e38`, `3.4028236e38`, `1e39`, `1e-46`, `1.7976931348623157e308`, `1e309`,
			`999.994`, `999.996`),
	)
	dates  = all(unrealDates, texts("2023-02-29", "soon", "", "1000-01-01", "9999-12-31", "2024-03-01 10:00:00"))
	stamps = all(
		dates,
		zonedTimes,
		texts("2023-12-31 23:59:59.9", "2024-01-01 00:00:00.0005", "2024-01-01 00:00:00.1234565", "2024-01-01T10:00:00",
			"9999-12-31 23:59:59.9999", "1970-01-01 00:00:00", "1970-01-01 00:00:00.6", "1970-01-01 00:00:01",
			"1969-12-31 23:59:59", "2038-01-19 03:14:07", "2038-01-19 03:14:07.9", "2038-01-19 03:14:08", "2024-01-01 25:00:00"),
	)
	clocks = texts("23:59:59.9", "00:00:00.0005", "24:00:00", "-01:30:00", "838:59:59", "839:00:00", "100:00:00.55",
		"10:61:00", "noon")
	goodStamps = texts("2024-02-29 12:34:56", "1999-12-31 23:59:59", "2030-06-01 00:00:00")
)

func integerType(sql string, edges ...string) columnType {
	return columnType{
		sql:    sql,
		preset: "7",
		good:   same(`0`, `1`, `42`, `"99"`),
		odd:    all(same(edges...), same(edges...), same(`-1`, `3.0`, `1e2`, `1e30`), junk, fractions),
	}
}

func textType(sql string) columnType {
	if strings.Contains(sql, "TEXT") {
		return columnType{sql: sql, preset: "('d')", good: texts(awkward...), odd: oddTexts, noKey: true}
	}
	return columnType{sql: sql, preset: "'d'", good: texts(awkward...), odd: oddTexts}
}

func binaryType(sql string) columnType {
	return columnType{
		sql:    sql,
		preset: "('d')",
		good:   blobs("", "a", "\x00", "\xff\xfe", "\t\n\\'", `\N`),
		noKey:  sql == "TINYBLOB",
		odd: all(notBase64,
			blobs("abcd", "abcde", "abcd ", "a\x00\x00\x00", strings.Repeat("\xff", 255), strings.Repeat("\xff", 256))),
	}
}

var serverTypes = []columnType{
	integerType("TINYINT", `127`, `128`, `-128`, `-129`),
	integerType("TINYINT UNSIGNED", `255`, `256`),
	integerType("SMALLINT", `32767`, `32768`, `-32768`, `-32769`),
	integerType("MEDIUMINT UNSIGNED", `16777215`, `16777216`),
	integerType("INT", `2147483647`, `2147483648`, `-2147483648`, `-2147483649`),
	integerType("INT(6) ZEROFILL", `4294967295`, `4294967296`),
	integerType("BIGINT", `9223372036854775807`, `9223372036854775808`, `-9223372036854775808`, `-9223372036854775809`),
	integerType("BIGINT UNSIGNED", `9223372036854775808`, `18446744073709551615`, `18446744073709551616`),
	{
		sql:    "BOOLEAN",
		preset: "TRUE",
		good:   same(`true`, `false`, `0`, `1`),
		odd:    all(booleanTexts, same(`2`, `128`, `"yes"`)),
	},
	{sql: "BIT(1)", preset: "b'1'", good: same(`true`, `false`, `0`, `1`), odd: all(booleanTexts, same(`2`), fractions)},
	{sql: "BIT(10)", preset: "b'101'", good: same(`0`, `9`, `10`, `92`), odd: same(`1023`, `1024`, `-1`)},
	{sql: "BIT(64)", preset: "b'1'", good: same(`0`, `49`), odd: same(`9223372036854775808`, `18446744073709551615`)},
	{sql: "DECIMAL(5,2)", preset: "1.5", good: same(`0`, `1.5`, `1.50`, `-12.34`, `"3.25"`), odd: decimals},
	{sql: "DECIMAL(5,0) UNSIGNED", preset: "2", good: same(`0`, `12345`), odd: decimals},
	{sql: "DECIMAL(3,3)", preset: "0.5", good: same(`0`, `0.125`), odd: decimals},
	{sql: "DECIMAL(38,12)", preset: "1", good: same(`9007199254740993`, `0.000000000001`), odd: decimals},
	{sql: "FLOAT", preset: "1.5", good: same(`0`, `0.1`, `-2.5`), odd: floats},
	{sql: "FLOAT(5,2)", preset: "1.5", good: same(`0`, `0.125`, `-2.5`), odd: floats},
	{sql: "DOUBLE", preset: "1.5", good: same(`0`, `0.1`, `1e100`, `0.30000000000000004`), odd: floats},
	{sql: "DOUBLE UNSIGNED", preset: "1.5", good: same(`0`, `0.1`), odd: floats},
	textType("CHAR(6)"),
	textType("VARCHAR(6)"),
	textType("VARCHAR(6) COLLATE utf8mb4_bin"),
	textType("VARCHAR(6) COLLATE utf8mb4_unicode_ci"),
	textType("VARCHAR(6) CHARACTER SET utf8mb3"),
	textType("CHAR(6) CHARACTER SET latin1"),
	textType("VARCHAR(6) CHARACTER SET ascii"),
	textType("VARCHAR(6) CHARACTER SET cp1251"),
	textType("VARCHAR(6) CHARACTER SET utf16"),
	textType("VARCHAR(6) CHARACTER SET gbk"),
	textType("TINYTEXT"),
	textType("TINYTEXT CHARACTER SET latin1"),
	textType("TEXT"),
	binaryType("BINARY(4)"),
	binaryType("VARBINARY(4)"),
	binaryType("TINYBLOB"),
	{
		sql:    "ENUM('new','paid','it''s')",
		preset: "'paid'",
		good:   texts("new", "paid", "it's"),
		odd:    all(texts("PAID", "paid ", " paid", "päid", "lost", "", "2", "4"), same(`2`, `9`, `0`), ruledOut(`"0"`)),
	},
	{
		sql:    "ENUM('a','B','') COLLATE utf8mb4_bin",
		preset: "'B'",
		good:   texts("a", "B", ""),
		odd:    texts("A", "b", "a ", "3"),
	},
	{
		sql:    "SET('a','b','c')",
		preset: "'a,c'",
		good:   texts("", "a", "a,b", "c,a"),
		odd:    all(texts("d", "a,d", "A", "a,a", "a, b", "a,", "3", "8"), same(`7`)),
	},
	{
		sql:    "JSON",
		preset: "('[]')",
		noKey:  true,
		good:   all(same(`{"a":[1,"x\ty\\"]}`, `[]`, `1.50`), means(`12`, "12"), texts(`{"b": null}`, `"\u0000"`)),
		odd: all(texts("{", "abc", "", `"é😀"`, "1e999"), means(`true`, "true"),
			same(strings.Repeat("[", 101)+strings.Repeat("]", 101))),
	},
	{sql: "DATE", preset: "'2020-01-01'", good: texts("2024-02-29", "1999-12-31"), odd: dates},
	{sql: "TIME", preset: "'01:02:03'", good: texts("00:00:00", "23:59:59"), odd: clocks},
	{sql: "TIME(3)", preset: "'01:02:03'", good: texts("00:00:00", "12:00:00.125"), odd: clocks},
	{sql: "DATETIME", preset: "'2020-01-01 00:00:00'", good: goodStamps, odd: stamps},
	{sql: "DATETIME(3)", preset: "'2020-01-01 00:00:00'", good: goodStamps, odd: stamps},
	{sql: "DATETIME(6)", preset: "'2020-01-01 00:00:00'", good: goodStamps, odd: stamps},
	{sql: "TIMESTAMP", preset: "'2020-01-01 00:00:00'", good: goodStamps, odd: stamps},
	{sql: "TIMESTAMP(3)", preset: "'2020-01-01 00:00:00'", good: goodStamps, odd: stamps},
	{
		sql:    "YEAR",
		preset: "2020",
		good:   same(`2024`, `"1999"`),
		odd:    same(`0`, `"0"`, `69`, `70`, `1900`, `1901`, `2155`, `2156`, `"abc"`),
	},
}

var sqliteTypes = []columnType{
	{
		sql:    "BIGINT",
		preset: "7",
		good:   same(`0`, `-1`, `"42"`),
		odd: all(same(`9223372036854775807`, `-9223372036854775808`, `3.0`), fractions, notNumbers,
			ruledOut(`9223372036854775808`)),
	},
	{sql: "BOOLEAN", preset: "1", good: same(`true`, `false`, `1`), odd: all(booleanTexts, notNumbers)},
	{
		sql:    "DECIMAL(5,2)",
		preset: "1.5",
		good:   same(`0`, `1.5`, `"-3.25"`),
		odd:    all(same(`1.005`, `1e3`, `123456`), notNumbers),
	},
	{
		sql:    "REAL",
		preset: "1.5",
		good:   same(`0`, `0.1`, `-2.5`),
		odd:    all(same(`1e39`, `16777217`), notNumbers, ruledOut(`1e309`)),
	},
	{sql: "VARCHAR(6)", preset: "'d'", good: texts(awkward...), odd: oddTexts},
	{sql: "TEXT COLLATE NOCASE", preset: "'d'", good: texts(awkward...), odd: oddTexts},
	binaryType("BLOB"),
	{sql: "DATE", preset: "'2020-01-01'", good: texts("2024-02-29", "1999-12-31"), odd: all(unrealDates, notDates)},
	{sql: "TIME", preset: "'01:02:03'", good: texts("00:00:00", "12:00:00.125"), odd: notDates},
	{sql: "DATETIME", preset: "'2020-01-01 00:00:00'", good: goodStamps, odd: all(unrealDates, notDates, zonedTimes)},
}
