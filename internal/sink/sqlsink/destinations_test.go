package sqlsink

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/spillway/spillway/internal/db"
)

func TestAPatternIsNamedWithTheSchemaThatItLeadsTo(t *testing.T) {
	t.Parallel()
	onPostgresAlone(t, func(t *testing.T, d database) {
		check := func(pattern, want string) {
			text := fmt.Sprintf(`env { job.name = test }
				source { Kafka { bootstrap.servers = unused, topic = in, format = debezium_json, schema = auto } }
				sink { Jdbc { url = "jdbc:postgresql://unused/db", user = u, table = %q } }`, pattern)
			j, err := ParseJob(text)
			must(t, err)
			pool, err := db.Open(d.settings, 1, false)
			must(t, err)
			defer pool.Close()
			s, err := New(j, pool.Dialect(), slog.New(slog.DiscardHandler))
			must(t, err)
			names, err := s.Destinations(t.Context(), pool)
			must(t, err)
			equal(t, pattern, fmt.Sprint(names), want)
		}
		check("${table_name}", "[tables ${table_name} of schema public]")
		d.exec(t, "CREATE SCHEMA staging", "ALTER DATABASE "+d.settings.Name+" SET search_path = staging, public")
		check("${table_name}", "[tables ${table_name} of schema staging]")
		check("public.${table_name}", "[tables public.${table_name}]")
	})
}
