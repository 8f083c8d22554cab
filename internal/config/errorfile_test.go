package config

import (
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/row"
)

func fileSink(keys string) file {
	return handler("mode = ROUTE, sink { plugin_name = LocalFile, " + keys + " }")
}

func TestErrorFilePaths(t *testing.T) {
	for keys, want := range map[string]string{
		`path = "a/e.jsonl"`: "a/e.jsonl", `path = "e.csv"`: "e.csv", `path = "file:///a/b"`: "/a/b/orders.jsonl",
		`path = "a.d/", file_format_type = CSV`: "a.d/orders.csv", `path = "."`: "orders.jsonl",
	} {
		got := mustParse(t, fileSink(keys)).Handlers[row.Sink].File
		if filepath.ToSlash(got.Path) != want || got.CSV != (filepath.Ext(want) == ".csv") {
			t.Errorf("%s: got %+v, want %s", keys, got, want)
		}
	}
}

func TestAStageMayChooseAFileOverTheSharedTable(t *testing.T) {
	j := mustParse(t, file{env: `error_handler { mode = ROUTE, sink { plugin_name = Jdbc, url = "jdbc:sqlite:e.db" } }
		sink_error_handler.sink { plugin_name = LocalFile, path = e }`})
	source := j.Handlers[row.Source]
	sink := j.Handlers[row.Sink]
	if source.Table == nil || source.File != nil || sink.Table != nil || sink.File == nil {
		t.Errorf("got %+v", j.Handlers)
	}
}

func TestErrorSinkMistakes(t *testing.T) {
	for keys, want := range map[string]string{
		``:                                     "path: is required",
		`path = "s3://bucket/e"`:               "is not a local path",
		`path = e, file_format_type = parquet`: "json",
		`path = e, colum_names { }`:            "did you mean column_names?",
		`path = e, column_names = x`:           "must be a block",
		`path = e, column_names { error_mesage = x }`:  "did you mean error_message?",
		`path = e, column_names { error_id = "" }`:     "must be a column's name",
		`path = e, column_names { error_id = JOB_ID }`: "is also the name of job_id",
	} {
		expectOneMistake(t, fileSink(keys).String(), want)
	}
	expectOneMistake(t, file{env: fileSink("path = e").env + ", sink_error_handler.sink.column_names.job_id = j"}.String(),
		"different settings")
}
