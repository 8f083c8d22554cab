//go:build integration

package integration_test

import (
	"encoding/csv"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// toFile replaces the sandbox's error table.
func toFile(keys string) string {
	sink := "_error_handler.sink { plugin_name = LocalFile, " + keys + " }\n"
	return "source" + sink + "transform" + sink + "sink" + sink
}

func TestStagesShareAnErrorFileInAFolder(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	s.Produce(`{"id":1}`, "=1+1", `{"id":1}`)
	s.WriteJob(e2e.Job{Env: toFile(`path = "out/errors", file_format_type = csv, column_names { error_code = why }`)})
	s.Run("check").Expect(0, s.Name+".csv will be created")
	_, err := os.Stat(filepath.Join(s.Dir, "out"))
	e2e.Equal(t, "check has made nothing", os.IsNotExist(err), true)
	s.Run("run").Expect(0)

	text, err := os.ReadFile(filepath.Join(s.Dir, "out", "errors", s.Name+".csv"))
	must(t, err)
	records, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	must(t, err)
	var got []string
	for _, record := range records[1:] {
		got = append(got, record[slices.Index(records[0], "why")]+" "+record[slices.Index(records[0], "original_data")])
	}
	slices.Sort(got)
	e2e.EqualList(t, "the file", got, `DUPLICATE_KEY {"id":1}`, "MALFORMED '=1+1")
}

func TestAFailingErrorFileHoldsTheOffset(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), idTable)
	s.WriteJob(e2e.Job{Streaming: true, Env: toFile(`path = "e.jsonl"`)})
	member := s.StartMember()
	path := filepath.Join(s.Dir, "e.jsonl")
	e2e.Eventually(t, "the member to start", func() bool { return strings.Contains(member.Log(), "starting") })
	must(t, os.Remove(path))
	must(t, os.Mkdir(path, 0o700))
	s.Produce(ids(1, -1, 2)...)
	e2e.Eventually(t, "the outage",
		func() bool { return strings.Contains(member.Log(), "error file") && s.Count("t") == 2 })
	awaitCommitted(t, s, 1)
	must(t, os.Remove(path))
	awaitCommitted(t, s, 3)
	text, err := os.ReadFile(path)
	must(t, err)
	var letter e2e.Letter
	must(t, json.Unmarshal(text, &letter))
	e2e.Equal(t, "the letter", letter.Brief(), "1 SINK BAD_VALUE id")
	member.Stop(syscall.SIGTERM).Expect(0)
}

func TestColumnNamesInAnErrorTable(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable, "CREATE TABLE own (err_desc text)")
		const renamed = "error_handler.sink.column_names { error_message = err_desc, error_id = letter, job_id = job }"
		s.Produce(ids(-1)...)
		s.WriteJob(e2e.Job{Env: renamed})
		expectAbsent(t, "the DDL", s.Run("ddl").Expect(0, "err_desc").Stdout, "error_message")
		s.Run("run").Expect(0)
		letter := s.Letters()[0]
		e2e.EqualList(t, "the table that was made", s.Rows("SELECT letter, err_desc FROM errors"),
			letter.ID+"|"+letter.Message)

		s.WriteJob(e2e.Job{Env: renamed + ", error_handler.sink.error_table = own"})
		s.Run("check").Expect(1, "has no column job")
		s.Produce(ids(-1)...)
		s.WriteJob(e2e.Job{Env: "error_handler.sink { error_table = own, column_names.error_message = err_desc }"})
		s.Run("run").Expect(0)
		e2e.EqualList(t, "the table that was there", s.Rows("SELECT * FROM own"), letter.Message)
	})
}

func TestAvroLettersAreFramedOnceTheRegistryIsUp(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	fake, registry := schemaRegistry(t, sr.Schema{Schema: idAvroSchema})
	var healthy atomic.Bool
	fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refuses := r.Method == http.MethodPost && !healthy.Load()
		if refuses {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return refuses
	})
	s.Produce(framedWith(1, "\x02"), "no frame")
	s.WriteJob(e2e.Job{Source: "format = avro, " + registry, Env: "error_handler.dlq.format = avro"})
	member := s.StartMember()
	e2e.Eventually(t, "the outage", func() bool { return strings.Contains(member.Log(), "register a schema") })
	e2e.Equal(t, "letters meanwhile", len(s.Read(s.LetterTopic)), 0)
	healthy.Store(true)
	member.Wait().Expect(0)

	client, err := sr.NewClient(sr.URLs(fake.URL()))
	must(t, err)
	registered, err := client.SchemaByVersion(t.Context(), s.LetterTopic+"-value", 1)
	must(t, err)
	id, body, err := new(sr.ConfluentHeader).DecodeID(s.Read(s.LetterTopic)[0].Value)
	must(t, err)
	e2e.Equal(t, "the schema's id", id, registered.ID)
	codec, err := goavro.NewCodec(registered.Schema.Schema)
	must(t, err)
	letter, _, err := codec.NativeFromBinary(body)
	must(t, err)
	e2e.Equal(t, "the code", letter.(map[string]any)["error_code"], any("MALFORMED"))
}
