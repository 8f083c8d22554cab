package config

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/hocon"
)

const localFile = "LocalFile"

// ErrorFiles returns the job's error files, each once.
func (j *Job) ErrorFiles() (files []*dlq.ErrorFile) {
	for _, handler := range j.Handlers {
		if file := handler.File; file != nil &&
			!slices.ContainsFunc(files, func(known *dlq.ErrorFile) bool { return known.Path == file.Path }) {
			files = append(files, file)
		}
	}
	return files
}

type errorFileOptions struct {
	Plugin  string      `key:"plugin_name"`
	Path    string      `key:"path"`
	Format  string      `key:"file_format_type" enum:"json,csv"`
	Columns *hocon.Node `key:"column_names"`
}

func isLocalFile(sink *hocon.Node) bool {
	if sink == nil || sink.Get(hocon.PluginName) == nil {
		return false
	}
	return strings.EqualFold(sink.Get(hocon.PluginName).Text, localFile)
}

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN._-]`)

func (l *loader) errorFile(block *hocon.Node) *dlq.ErrorFile {
	var options errorFileOptions
	if !l.Decode(block, &options, l.Fail) || !l.IsFilledIn(hocon.At(block, "path"), options.Path) {
		return nil
	}
	path := strings.TrimPrefix(options.Path, "file://")
	if path == "" {
		l.Fail(block.Missing("path").Suggest(`add path = "errors.jsonl", or name a folder`))
		return nil
	} else if strings.Contains(path, "://") {
		l.Fail(hocon.At(block, "path").Errorf("is not a local path").Suggest("name a file or a folder on this machine"))
		return nil
	}
	file := &dlq.ErrorFile{
		Path:    filepath.Clean(path),
		CSV:     options.Format == "csv",
		Columns: l.columnNames(options.Columns),
	}
	if isFolder(path) {
		extension := ".jsonl"
		if file.CSV {
			extension = ".csv"
		}
		file.Path = filepath.Join(path, unsafeInFileName.ReplaceAllString(l.job.Name, "_")+extension)
	} else if options.Format == "" {
		file.CSV = strings.EqualFold(filepath.Ext(path), ".csv")
	}
	for _, other := range l.job.ErrorFiles() {
		if other.Path == file.Path && (other.CSV != file.CSV || !maps.Equal(other.Columns, file.Columns)) {
			l.Fail(
				hocon.At(block, "column_names", "file_format_type").Errorf("two stages give one error file different settings").
					Suggest("set them in error_handler, or give this stage its own path"),
			)
		}
	}
	return file
}

// isFolder goes by the spelling of a path that does not exist yet.
func isFolder(path string) bool {
	if info, err := os.Stat(path); err == nil {
		return info.IsDir()
	}
	return os.IsPathSeparator(path[len(path)-1]) || filepath.Ext(path) == ""
}
