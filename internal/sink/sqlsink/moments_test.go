package sqlsink

import (
	"testing"

	"github.com/spillway/spillway/internal/timezone"
)

func TestTimesInsideTextAreReadInTheJobsZone(t *testing.T) {
	t.Parallel()
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(
			t,
			"ALTER DATABASE "+d.settings.Name+" SET TimeZone = 'Asia/Tokyo'",
			"CREATE TYPE event AS (n int, at timestamptz)",
			`CREATE TABLE t (r tstzrange, z timetz, e event, list event[], i inet, zone text DEFAULT current_setting('TimeZone'))`,
		)
		for name, want := range map[string]string{"UTC": "10", "+08:00": "2", "-03:00": "13", "Asia/Shanghai": "2"} {
			d.exec(t, "DELETE FROM t")
			s := d.open(t, "table = t")
			zone, err := timezone.Parse(name)
			must(t, err)
			s.writer.converter.Zone = zone
			s.write(t, `{"r":"[2024-01-01 10:00,)"}`)
			s.write(t, `{"z":"10:00"}`)
			s.write(t, `{"e":"(1,2024-01-01 10:00)"}`)
			s.write(t, `{"list":["(1,2024-01-01 10:00)"]}`)
			s.write(t, `{"i":"127.0.0.1"}`)
			d.holds(t, `SELECT DISTINCT COALESCE(extract(hour FROM z AT TIME ZONE 'UTC'),
				extract(hour FROM COALESCE(lower(r), (e).at, (list[1]).at) AT TIME ZONE 'UTC'))::int FROM t WHERE i IS NULL`, want)
			d.holds(t, "SELECT COUNT(*), MAX(zone) FILTER (WHERE i IS NOT NULL) FROM t", "5,Asia/Tokyo")
		}
	})
}
