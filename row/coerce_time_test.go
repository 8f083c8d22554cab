package row_test

import (
	"math/big"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/row"
)

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return location
}

var timeConversions = []conversion{
	{`"2024-03-10T02:30:00.123456+08:00"`, "timestamp", "2024-03-09 18:30:00.123456"},
	{`"2024-03-10T02:30:00,1234567891Z"`, "timestamp", "2024-03-10 02:30:00.123456789"},
	{`"2024-03-10T02:30:00+08:00"`, "date", "2024-03-09"},
	{`"2024-03-10 02:30:00"`, "time", "02:30:00"},
	{`"2024-03-10"`, "timestamp_tz", "2024-03-10T00:00:00Z"},
	{`"1969-12-31 23:00:00"`, "date", "1969-12-31"},
	{`"2024.02.29"`, "date", "2024-02-29"},
	{`"2024/3/1"`, "date", "2024-03-01"},
	{`"2024年03月10日"`, "date", "2024-03-10"},
	{`"20240310"`, "date", "2024-03-10"},
	{`20240310`, "date", "2024-03-10"},
	{`"02:30:00.25"`, "time", "02:30:00.25"},
	{`"10 Sept. 2024"`, "date", "2024-09-10"},
	{`"12:05 AM"`, "time", "00:05:00"},
	{`"12:05 pm"`, "time", "12:05:00"},
	{`"2:30"`, "time", "02:30:00"},
	{`"02:30:00+08:00"`, "time", "18:30:00"},
	{`1710037800.048491`, "timestamp", "2024-03-10 02:30:00.048491"},
	{`315532800`, "date", "1980-01-01"},
	{`7258118399999999999`, "timestamp", "2199-12-31 23:59:59.999999999"},

	{`315532799`, "date", "BAD_VALUE: epoch_unit"},
	{`7258118400`, "date", "BAD_VALUE: epoch_unit"},
	{`0`, "timestamp", "BAD_VALUE: epoch_unit"},
	{`-1710037800`, "timestamp", "BAD_VALUE: epoch_unit"},
	{`86400000`, "timestamp", "BAD_VALUE: epoch_unit"},
	{`1e999999999`, "timestamp", "BAD_VALUE: epoch_unit"},
	{`"03/04/2024"`, "timestamp", "BAD_VALUE: date_format"},
	{`"10-Mar-24"`, "date", "BAD_VALUE: date_format"},
	{`"10 Marx 2024"`, "date", "BAD_VALUE: date_format"},
	{`"Sun, 10 Mar 2024 02:30:00 CST"`, "timestamp", "BAD_VALUE: date_format"},
	{`"Mar 10, 2024 13:30 PM"`, "timestamp", "BAD_VALUE: date_format"},
	{`"Mon, 10 Mar 2024"`, "date", "BAD_VALUE: not a real"},
	{`"24-03-10"`, "date", "BAD_VALUE: date_format"},
	{`"2024-03/10"`, "date", "BAD_VALUE: date_format"},
	{`"2024-03-10 02:30:00 CST"`, "timestamp", "BAD_VALUE: date_format"},
	{`"2024-03-10T02:30:00+25:00"`, "timestamp", "BAD_VALUE"},
	{`"2024-03-10T02:30:00Z["`, "timestamp", "BAD_VALUE"},
	{`""`, "date", "BAD_VALUE"},
	{`"2024-02-30T00:00:00Z"`, "timestamp", "BAD_VALUE: not a real"},
	{`"2100-02-29"`, "date", "BAD_VALUE: not a real"},
	{`"0000-00-00 00:00:00"`, "timestamp", "BAD_VALUE: not a real"},
	{`"2024-00-10"`, "date", "BAD_VALUE: not a real"},
	{`"00000000"`, "date", "BAD_VALUE"},
	{`"24:00:00"`, "time", "BAD_VALUE: not a real"},
	{`"23:59:60"`, "time", "BAD_VALUE: not a real"},
	{`"02:30:00"`, "timestamp", "BAD_VALUE: no date"},
	{`"2024-03-10"`, "time", "BAD_VALUE: no time"},
	{`true`, "date", "BAD_VALUE"},
	{`"9999-12-31T23:59:59-08:00"`, "timestamp", "OUT_OF_RANGE"},
}

func TestTimes(t *testing.T) { check(t, row.Coercer{}, timeConversions) }

func TestSpellingsOfOneMoment(t *testing.T) {
	for _, text := range []string{
		`"2024-03-10T02:30:00Z"`, `"2024-03-10t02:30z"`, `" 2024-03-10 02:30:00.000 "`, `"2024/03/10 02:30:00"`,
		`"2024.03.10 02:30:00"`, `"2024-3-10 02:30"`, `"2024年03月10日 02时30分00秒"`, `"2024年3月10日2时30分"`,
		`"20240310023000"`, `20240310023000`, `"20240310T023000Z"`, `"2024-03-10 08:00:00 +0530"`,
		`"2024-03-09 23:30:00-03"`, `"2024-03-10 02:30:00 UTC"`, `"2024-03-10T03:30+01:00[Europe/Paris]"`,
		`1710037800`, `1710037800000`, `"1710037800000000"`, `1710037800000000000`, `1.7100378E9`,
		`"Sun, 10 Mar 2024 02:30:00 GMT"`, `"Sat, 9 Mar 2024 21:30 -0500"`, `"Sunday, 10-Mar-2024 02:30:00 UT"`,
		`"Mar 10, 2024, 2:30:00\u202fAM"`, `"March 10th, 2024 at 2:30am"`, `"10/Mar/2024:03:30:00 +0100"`,
		`"Sun Mar 10 02:30:00 2024"`, `"Sun Mar 10 02:30:00 UTC 2024"`, `"Sat Mar  9 23:30:00 -0300 2024"`,
		`"Sun Mar 10 2024 03:30:00 GMT+0100 (Central European Time)"`, `"2024-03-10 03:30:00 +0100 CET"`,
		`"2024-03-10 2:30 AM"`, `"2024-03-10:02:30:00"`, `"2024-MAR-10 02:30"`,
	} {
		checkOne(t, row.Coercer{}, valueOf(t, text), typeOf(t, "timestamp"), "2024-03-10 02:30:00")
	}
}

func TestZone(t *testing.T) {
	check(t, row.Coercer{Zone: zone(t, "America/New_York")}, []conversion{
		{`"2024-03-10T02:30:00Z"`, "timestamp", "2024-03-09 21:30:00"},
		{`1710037800`, "date", "2024-03-09"},
		{`1710037800`, "time", "21:30:00"},
		{`"2024-07-01"`, "timestamp_tz", "2024-07-01T04:00:00Z"},
		{`"02:30:00Z"`, "time", "BAD_VALUE: job.time_zone"},
		// The clocks skipped 02:30 on the first day and showed 01:30 twice on the second.
		{`"2024-03-10 02:30:00"`, "timestamp", "2024-03-10 02:30:00"},
		{`"2024-03-10 02:30:00"`, "timestamp_tz", "2024-03-10T07:30:00Z"},
		{`"2024-03-10 03:30:00"`, "timestamp_tz", "2024-03-10T07:30:00Z"},
		{`"2024-11-03 01:30:00"`, "timestamp_tz", "2024-11-03T05:30:00Z"},
	})
	for _, fixed := range []*time.Location{time.FixedZone("", 8*3600), zone(t, "Etc/GMT-8")} {
		check(t, row.Coercer{Zone: fixed}, []conversion{{`"20:30:00Z"`, "time", "04:30:00"}})
	}
	check(t, row.Coercer{Zone: time.UTC}, []conversion{{`"20:30:00+01:00"`, "time", "19:30:00"}})
}

func TestEpochUnit(t *testing.T) {
	check(t, row.Coercer{EpochUnit: time.Millisecond}, []conversion{
		{`0`, "timestamp", "1970-01-01 00:00:00"},
		{`-1.5`, "timestamp", "1969-12-31 23:59:59.9985"},
		{`"86400000"`, "date", "1970-01-02"},
		{`20240310`, "date", "1970-01-01"},
		{`"20240310"`, "date", "2024-03-10"},
		{`"20240230"`, "date", "BAD_VALUE: not a real"},
		{`1710037800000000`, "date", "OUT_OF_RANGE: epoch_unit"},
		{`1e999999999`, "date", "OUT_OF_RANGE"},
	})
	check(t, row.Coercer{EpochUnit: 24 * time.Hour}, []conversion{{`19792`, "date", "2024-03-10"}})
}

func drawMoment(t *rapid.T, firstYear, endYear int) time.Time {
	start := func(year int) int64 { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Unix() }
	seconds := rapid.Int64Range(start(firstYear), start(endYear)-1).Draw(t, "seconds")
	return time.Unix(seconds, rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).UTC()
}

func TestTimesAgreeWithPackageTime(t *testing.T) {
	zones := []*time.Location{
		time.UTC,
		zone(t, "America/Sao_Paulo"),
		zone(t, "Australia/Lord_Howe"),
		zone(t, "Pacific/Apia"),
	}
	rapid.Check(t, func(t *rapid.T) {
		coercer := row.Coercer{Zone: rapid.SampledFrom(zones).Draw(t, "zone")}
		moment := drawMoment(t, 2, 9999).In(coercer.Zone)
		written := moment.In(time.FixedZone("", 60*rapid.IntRange(-1080, 1080).Draw(t, "offset")))
		for kind, want := range map[row.Kind]row.Value{
			row.Instant: row.InstantValue(moment), row.Timestamp: row.TimestampValue(moment),
			row.Date: row.DateValue(moment), row.Time: row.TimeValue(moment),
		} {
			got, rejection := coercer.To(row.StringValue(written.Format(time.RFC3339Nano)), row.Type{Kind: kind})
			if got != want {
				t.Fatalf("got %v (%v), want %v", got, rejection, want)
			}
		}
		wall := row.TimestampValue(moment)
		first, rejection := coercer.To(wall, row.Type{Kind: row.Instant})
		if row.TimestampValue(first.Time().In(coercer.Zone)) != wall || first.Time().After(moment) {
			t.Fatalf("%v became %v (%v)", wall, first, rejection)
		}
	})
}

func TestEpochsAreDetectedExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		moment := drawMoment(t, 1980, 2200)
		unit := rapid.SampledFrom([]int64{1, 1e3, 1e6, 1e9}).Draw(t, "unit")
		count := row.DecimalValue(big.NewRat(moment.UnixNano(), unit).FloatString(9))
		if got, rejection := (row.Coercer{}).To(count, row.Type{Kind: row.Instant}); got != row.InstantValue(moment) {
			t.Fatalf("%v became %v (%v), want %v", count, got, rejection, moment)
		}
	})
}
