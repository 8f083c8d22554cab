package expr

import (
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/row"
)

// sample has a field of each type, and some of none.
var sample = func() row.Row {
	var fields []row.Field
	var values []row.Value
	for _, f := range [][3]string{
		{"i", "int", `7`}, {"big", "bigint", `9007199254740993`}, {"d", "decimal(10,2)", `19.99`}, {"f", "double", `2.5`},
		{"s", "string", `"héllo😀"`}, {"yes", "boolean", `true`}, {"none", "int", `null`}, {"raw", "bytes", `"/wA="`},
		{"day", "date", `"2024-01-31"`}, {"clock", "time", `"23:30:00"`}, {"ts", "timestamp", `"2024-02-29 13:05:09.123456"`},
		{"at", "timestamp_tz", `"2024-03-30T23:30:00Z"`}, {"days", "array<date>", `["2024-05-01",null,"2023-01-01"]`},
		{"m", "map<string,int>", `{"a":1}`}, {"n", "", `7`}, {"word", "", `"secret"`}, {"digits", "", `"12"`},
		{"gone", "", ``},
		{"epoch", "", `1709211909123`}, {"huge", "", `1e999999999`}, {"text", "", `"{\"a\":{\"b\":1}}"`},
		{"cut", "", `"{\"a\":1,"`},
		{"o", "", `{"a":{"b":[1,{"c":2}],"N":null},"Name":"x","name":"y","Id":1,"ID":2,"Solo":3,"k":{"z":1},"k":{"y":2}}`},
	} {
		t, _ := row.ParseType(f[1])
		value, _ := row.ParseJSON(f[2])
		value, _ = row.Coercer{}.To(value, t)
		fields = append(fields, row.Field{Name: f[0], Type: t})
		values = append(values, value)
	}
	return row.Row{Schema: row.NewSchema(fields...), Values: values}
}()

var berlin, _ = time.LoadLocation("Europe/Berlin")

func evaluate(text string, in row.Row, options Options) (Term, row.Value, error) {
	e, err := ParseExpression(text)
	if err != nil {
		return Term{}, null, err
	}
	scope := NewScope(in.Schema, options)
	term, err := scope.Compile(e)
	if err != nil {
		return term, null, err
	}
	scope.Load(in)
	value, rejection := scope.Eval(&term)
	if rejection != nil {
		return term, null, rejection
	}
	return term, value, nil
}

// check takes lines of "expression → outcome". The outcome is a value, "value : type", or a part of an error after "!".
func check(t *testing.T, options Options, lines string) {
	t.Helper()
	options.Coercer.Zone = berlin
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		text, want, _ := strings.Cut(strings.TrimSpace(line), " → ")
		term, value, err := evaluate(text, sample, options)
		got := value.String()
		if strings.Contains(want, " : ") {
			got += " : " + term.Type.String()
		}
		says, fails := strings.CutPrefix(want, "!")
		switch {
		case err != nil && (!fails || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "secret")):
			t.Errorf("%s: got the error %v, want %s", text, err, want)
		case err == nil && got != want:
			t.Errorf("%s: got %s, want %s", text, got, want)
		case !value.IsMissing() && term.Type.Kind != row.Absent && term.Type.Kind != value.Kind():
			t.Errorf("%s: a %s is declared as %s", text, value.Kind(), term.Type)
		}
	}
}

func TestArithmetic(t *testing.T) {
	check(t, Options{}, `
		1 + 2 * 3 - -i → 14 : int
		(1 + 2) * 3 % 4 → 1
		-i / 2 → -3 : int
		n / 2 → 3.5
		n / 7 + digits → 13
		big + 1 → 9007199254740994 : bigint
		i * 1000000000 → !OUT_OF_RANGE: i * 1000000000 is not between
		big * big → !OUT_OF_RANGE
		n * 9223372036854775807 → 64563604257983430649
		0.1 + 0.2 → 0.3
		d * i → 139.93 : decimal(20,2)
		d - 20 → -0.01
		d / 100 → 0.1999
		10.00 / 4 → 2.50
		2.0 / 3 → 0.66666666666666666666666666666666666667
		123456789012345678901234567890.10 / 2 → 61728394506172839450617283945.05
		d % 3 → 1.99
		d * f → 49.975
		f * 0.5 → 1.25 : double
		1e2 + .5 → 100.5
		i / (i - 7) → !RULE_ERROR: i / (i - 7) divides by zero
		mod(-7, 3) → -1
		none + 1 → null
		none + gone → absent
		word + 1 → !BAD_VALUE: word is not a number
		huge + 1 → !more than 1000 digits
		huge > 1 → true
		day + 1 → !day is of type date, where a number is needed
		abs(-d) → 19.99
		round(d, 1) → 20.0
		round(-2.5) → -3
		round(f) → 3 : double
		round(1250, -2) → 1300 : int
		round(n, 2) → 7
		round(0.000000000000000000000005, 23) → 0.00000000000000000000001
		trunc(-d, 1) → -19.9
		ceil(d) → 20 : bigint
		floor(-f) → -3
		ceil(1e-30) → 1
		sign(-d) → -1
		trim_scale(100.500) → "100.5"
		trim_scale(100) → "100"
		power(2, 10) + sqrt(16) + log10(1000) + log(2, 8) + ln(1) + exp(0) → 1035
		round(sin(radians(90)) + cos(0) + tan(0) + cot(pi() / 4) + asin(0) + acos(1) + atan(0) + atan2(0, 1) + sinh(0) + cosh(0) + tanh(0), 9) → 4
		sqrt(-f) → !has no finite value
		rand(42) → 0.7275636800328681
		random() between 0 and 1 → true`)
}

func TestConditions(t *testing.T) {
	check(t, Options{}, `
		big = 9007199254740992 → false
		d = 19.990 and f >= 2.5 and not i < 7 → true
		none > 0 → null
		not none > 0 → null
		none > 0 or yes → true
		none > 0 and not yes → false
		none > 0 and yes → null
		none <> 1 → true
		none != null → null
		i = 7 or 1 / (i - 7) > 0 → true
		gone is null and i is not null and yes is true and none > 0 is null → !expected the end
		gone is null and i is not null and yes is true and (none > 0) is not false → true
		i between 7 and 8 and i not between 1 and 6 → true
		i between none and 6 → false
		i between none and 8 → null
		i in (1, '7') and word not in ('a', 5) → true
		none not in (1) → null
		i in (1, null) → null
		digits > 9 → true
		word > 9 → !BAD_VALUE: word > 9 compares a value that is not a number
		i = 'seven' → !'seven' is not a number
		day = yes → !cannot be compared
		day < ts and day = '2024-01-31' and day < '2024-01-31 00:00:01' and at = timestamp '2024-03-31 00:30:00' → true
		s like 'h_llo_' and s like '%ll%' and s like 'h%l%o%' and s not like 'H%' → true
		'abc' like 'a.c' or 'ab' like 'a' → false
		'5%' like '_\%' and '5_' like '5#_' escape '#' and '' like '%' → true
		s like 'a\' → !ends with its escape
		case when i > 9 then 'a' when none > 0 then 'b' else 'c' end → "c"
		case i when 6 then 1 when 7 then 2 else 2.5 end → 2 : decimal(11,1)
		case when not yes then 1 end → null : int
		case when yes then i else 1 / none end → 7
		multi_if(i = 1, 'a', i = 7, 'b', 'c') → "b"
		multi_if(yes, 1, yes, 2) → !needs pairs
		coalesce(gone, none, n) → 7
		coalesce(gone, gone) → absent
		ifnull(day, '2000-01-01') → 2024-01-31 : date
		nullif(i, 7) → null`)
}

func TestRejectingWhatIsUndecided(t *testing.T) {
	check(t, Options{RejectUndecided: true}, `
		case when none > 0 and gone is null and coalesce(gone, 1) = 1 then 1 end → !RULE_ERROR: none is null, which leaves none > 0 and
		case when o.a.n <> 0 then 1 end → !o.a.n is null
		case none when 1 then 1 end → !none is null
		case when none is null or none > 0 then 1 end → 1
		case when none > 0 or yes then 1 end → 1
		none > 0 → null`)
}

func TestCasts(t *testing.T) {
	check(t, Options{}, `
		cast(digits as int) → 12 : int
		cast(d as integer) → !BAD_VALUE: d is not a whole number
		cast(300 + i as tinyint) → !OUT_OF_RANGE
		cast(word as long) → !BAD_VALUE
		try_cast(word as long) → null
		try_cast(i / (i - 7) as long) → !divides by zero
		cast(i as decimal(4,2)) → 7.00
		cast(-d as decimal(3,1)) → -20.0
		cast(d as decimal(2,1)) → !too large for decimal(2,1)
		cast('0.124' as decimal(2,2)) → 0.12
		cast(d as double) → 19.99 : double
		cast(ts as varchar) → "2024-02-29 13:05:09.123456"
		cast(word as varchar(3)) → !TOO_LONG
		cast('a' as binary) → YQ==
		cast(1 as boolean) and cast('TRUE' as boolean) → true
		cast(1000 as timestamp) → 1970-01-01 01:00:01
		cast(epoch as datetime) → 2024-02-29 14:05:09.123
		cast(20240301 as date) → 2024-03-01
		cast(90501 as time) → 09:05:01
		cast(ts as date) → 2024-02-29
		cast(ts as timestamp with time zone) → 2024-02-29T12:05:09.123456Z
		cast(day as int) → !cannot be cast
		cast(i as money) → !expected STRING`)
}

func TestText(t *testing.T) {
	check(t, Options{}, `
		length(s) → 6 : bigint
		octet_length(s) + bit_length(raw) + char_length(raw) → 28
		ucase(s) || lower('É') → "HÉLLO😀é"
		lower('@AZ[az~') || upper('AZ{az') || upper('SO') || lower('') || lower(i) → "@az[az~AZ{AZSO7"
		'it''s ' || none || i + 1 → "it's 8"
		concat_ws('-', 'a', null, '', array(1, 2)) → "a--1-2"
		concat(raw) → !is not UTF-8
		left(s, 2) || right(s, 2) || left(s, -1) || right('a', 9) → "héo😀a"
		substring(s, 2, 3) || substr(s, -2) || substr(s, 0, 1) || substr('abc', -5, 3) → "éllo😀ha"
		substring(s, 9) → null
		substring('', 1, 5) → ""
		upper(gone) → absent
		insert(s, 2, 4, '-') → "h-😀"
		array(locate('l', s), locate('l', s, 4), locate('l', s, -1), instr(s, 'z'), position('o' in s), position('é', s)) → [3,4,4,0,5,2]
		lpad(i, 4, 'ab') || rpad('é', 2) || lpad(s, 2) → "aba7é hé"
		trim('  a ') || ltrim('xxb', 'x') || rtrim('cxy', 'yx') → "abc"
		repeat('ab', 2) || space(1) || repeat('x', -1) → "abab "
		repeat(s, big) → !TOO_LARGE
		rpad(s, big) → !TOO_LARGE
		replace(s, 'l', 'LL') || replace('a b', ' ') → "héLLLLo😀ab"
		translate(s, 'éol', 'e0') → "he0😀"
		ascii('A') || chr(233) → "65é"
		rawtohex('a😀') || rawtohex(raw) → "0061d83dde00ff00"
		hextoraw('0061d83dde00') → "a😀"
		hextoraw('d83d') → !is not UTF-16
		soundex('Ashcraft') || soundex('Tymczak') || soundex('Pfister') || soundex('Lee') → "A261T522P236L000"
		murmur64('hello') → -3758069500696749310
		length(uuid()) = 36 and uuid() <> uuid() → true
		to_char(yes) → "true"
		regexp_like(s, 'L+', 'i') and not regexp_like(s, 'L', 'ic') → true
		regexp_replace('a1b22', '(\d+)', '<$1>') → "a<1>b<22>"
		regexp_replace(s, 'l', '$2') → !refers to group 2
		regexp_like(s, 'a(?=b)') → !uses a lookahead
		regexp_like(s, word || '(') → !RULE_ERROR: word || '(' is not valid in REGEXP_LIKE
		regexp_like(s, 'a', word) → !must be a constant
		regexp_substr('2020-10-01', '(\d{4})-(\d\d)', 1, 1, null, 2) || regexp_substr('a1b2c3', '\d', 3, 2) → "103"
		regexp_substr(s, 'z') → null
		split(',a,,b,,', ',') → ["","a","","b"] : array<string>
		split('a1b22', '\d+') → ["a","b"]
		split('', ',') → null`)
}

func TestTimes(t *testing.T) {
	check(t, Options{}, `
		array(year(ts), quarter(ts), month(ts), week(ts), day_of_month(ts), day_of_week(ts), day_of_year(ts)) → [2024,1,2,9,29,4,60]
		array(hour(at), minute(clock), second(ts), hour(epoch), hour('2024-01-01T05:00:00Z')) → [0,30,9,14,6]
		dayname(at) || monthname(day) → "SundayJanuary"
		array(extract(dow from at), extract(CENTURY from day), extract(milliseconds from ts), extract(epoch from at)) → [0,21,9123,1711841400]
		extract(eon from ts) → !is not one of
		year(clock) → !time of day with no date
		year(word) → !BAD_VALUE: word is not a date
		dateadd(day, 1, 'month') → 2024-02-29 : date
		dateadd(ts, -1, 'YEAR') → 2023-02-28 13:05:09.123456
		dateadd(day, 1) → 2024-02-01
		timestampadd(day, -1500, 'MILLISECOND') → 2024-01-30 23:59:58.5 : timestamp
		dateadd(clock, 1, 'HOUR') → 00:30:00
		dateadd(at, 1, 'DAY') → 2024-03-31T22:30:00Z
		dateadd(at, 24, 'HOUR') → 2024-03-31T23:30:00Z
		dateadd(ts, big, 'SECOND') → !outside the years
		dateadd(ts, 8000, 'YEAR') → !outside the years
		array(datediff(day, ts), datediff(ts, day, 'WEEK'), datediff(day, ts, 'MONTH'), datediff('2020-01-01', day, 'MONTH'), datediff(day, ts, 'HOUR')) → [29,-4,0,48,709]
		date_trunc(ts) → 2024-02-29 00:00:00
		date_trunc(ts, 'WEEK') → 2024-02-26 00:00:00
		date_trunc(ts, 'QUARTER') → 2024-01-01 00:00:00
		date_trunc(at, 'DAY') → 2024-03-30T23:00:00Z
		date_trunc(at at time zone '+05:45', 'HOUR') → 2024-03-30T23:15:00Z
		hour(at at time zone 'Asia/Tokyo') → 8
		cast(ts at time zone 'UTC' as timestamp) → 2024-02-29 12:05:09.123456
		ts at time zone 'Mars' → !must be a zone
		formatdatetime(ts, 'yyyy-MM-dd''T''HH:mm:ss.SSS') → "2024-02-29T13:05:09.123"
		to_char(ts, 'EEE d MMMM yy, h a, DDD XXX') → "Thu 29 February 24, 1 PM, 060 +01:00"
		formatdatetime(clock, 'yyyy') → !time of day
		formatdatetime(ts, 'yyyy-bb') → !has bb, which is not supported
		from_unixtime(1672502400, 'yyyy-MM-dd HH:mm', 'UTC+8') → "2023-01-01 00:00"
		from_unixtime(0, 'HH') → "01"
		to_date('03/04/2024', 'dd/MM/yyyy') → 2024-04-03 : date
		parsedatetime('20240403 0102', 'yyyyMMdd HHmm') → 2024-04-03 01:02:00 : timestamp
		to_date('01:02', 'HH:mm') → 01:02:00 : time
		to_date(word, 'dd/MM/yyyy') → !BAD_VALUE: word is not a real date
		array(is_date('30/02/2024', 'dd/MM/yyyy'), is_date('2024-02-01', 'dd/MM/yyyy'), is_date(gone, 'HH'), is_date('23', 'HH')) → [false,false,false,true]
		now() > ts and current_date > day and current_time() is not null → true`)
}

func TestNestedValues(t *testing.T) {
	check(t, Options{}, `
		o.a.b[1].c + o.a.b[0] + o['a']['b'][-2] → 4
		array(o.a.b, o.a, o.a.N) → [[1,{"c":2}],{"b":[1,{"c":2}],"N":null},null]
		o.name || o.Name || o.solo → "yx3"
		o.id → !o.id could be either of two members
		array(o.k.z, o.k.y) → [null,2]
		o.a.N.deeper → null
		o.nothing.deeper → absent
		o.a.b[2] → absent
		o.name.first → !BAD_VALUE: o.name is not an object
		case when yes then o.solo else o.name.first end → 3
		text.a.b → 1
		cut.a → !cut is not valid JSON
		m.a → 1 : int
		m.A → null
		m['b'] → null
		days[3] → null
		split(s, ' ')[1] → null
		i.a → !has no members
		days[0] → 2024-05-01 : date
		array_min(days) → 2023-01-01 : date
		array_max(array(1, 2.5, null)) → 2.5
		array_max(word) → !is not an array
		map('a', i, 'b', none) → {"a":7,"b":null} : map<string,int>
		map('a', 1, 'a', i) → !appears twice`)
}

func TestSyntaxErrorsSayWhere(t *testing.T) {
	check(t, Options{}, `
		i + /* two */ 2 -- done → 9
		i + → !at the end: expected a value
		i ? 1 → !at character 3, near "? 1"
		'open → !never closed
		s = "x" → !single quotes
		1st → !backticks
		uper(s) → !did you mean UPPER?
		upper(s, s) → !UPPER takes 1 argument, not 2
		sum(i) → !one row at a time
		des_encrypt(s, s) → !FieldEncrypt
		cosine_distance(s, s) → !vector functions
		i in (select 1) → !subqueries
		nope → !there is no field "nope"
		`+strings.Repeat("(", 200)+` → !nested more than 100 deep
		`+strings.Repeat("not ", 200)+` → !nested more than 100 deep
		o`+strings.Repeat(".a", 200)+` → !more than 100 steps
		i`+strings.Repeat("+1", 5000)+` → 5007
		`+strings.Repeat("1+", 40_000)+` → !longer than 64 KiB`)
}
