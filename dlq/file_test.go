package dlq

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spillway/spillway/row"
)

func testFile(t *testing.T, isCSV bool) *errorFile {
	return newErrorFile(&ErrorFile{Path: filepath.Join(t.TempDir(), "new", "letters"), CSV: isCSV}, 1<<20)
}

func testLetter(id, data string) []*Letter {
	return []*Letter{
		{
			ID:        id,
			Rejection: Rejection{Message: "bad", Occurred: time.Unix(1, 0)},
			JobID:     -5,
			Original:  &Original{Value: []byte(data)},
		},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readColumn fails on a file that is not well formed throughout.
func readColumn(t *testing.T, f *errorFile, name string) (values []string) {
	t.Helper()
	text, err := os.ReadFile(f.path)
	must(t, err)
	if f.layout.header() != nil {
		records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		must(t, err)
		for _, record := range records[1:] {
			values = append(values, record[slices.Index(records[0], name)])
		}
		return values
	}
	for line := range bytes.Lines(text) {
		var object map[string]any
		must(t, json.Unmarshal(line, &object))
		values = append(values, fmt.Sprint(object[name]))
	}
	return values
}

func TestJobFilesKnowEveryColumn(t *testing.T) {
	if got := ErrorTableDef(row.TableName{}, nil).ColumnNames(); !slices.Equal(got, LetterColumns) {
		t.Errorf("got %q, want %q", got, LetterColumns)
	}
}

func TestACrashAtAnyByteLeavesNoTornLetter(t *testing.T) {
	for _, isCSV := range []bool{false, true} {
		f := testFile(t, isCSV)
		page := append(testLetter("a", "x\r\n\"SINK\",\"\n"), testLetter("b", "y\r\n\"")...)
		must(t, f.write(t.Context(), page))
		text, err := os.ReadFile(f.path)
		must(t, err)
		for cut := range len(text) + 1 {
			must(t, os.WriteFile(f.path, text[:cut], 0o600))
			must(t, f.write(t.Context(), testLetter("c", "z")))
			got := strings.Join(readColumn(t, f, idColumn), "")
			complete := bytes.Count(text[min(cut, len(f.layout.header())):cut], []byte(f.layout.terminator()))
			if got != "ab"[:complete]+"c" && got != "ab"[:min(complete+1, 2)]+"c" {
				t.Fatalf("after %q the file has the letters %q", text[:cut], got)
			}
		}
	}
}

func TestWritersDoNotInterleave(t *testing.T) {
	const writers, each = 4, 10
	for _, isCSV := range []bool{false, true} {
		f := testFile(t, isCSV)
		var group sync.WaitGroup
		for writer := range writers {
			group.Go(func() {
				for i := range each {
					if err := f.write(t.Context(), testLetter(fmt.Sprint(writer, "/", i), strings.Repeat("x\n", 5000))); err != nil {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
		ids := readColumn(t, f, idColumn)
		slices.Sort(ids)
		if len(ids) != writers*each || len(slices.Compact(ids)) != writers*each {
			t.Errorf("the file has %q", ids)
		}
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	for data, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", "\t =1": "\t '=1", "\r=1": "\n'=1", "a;=1": "a;'=1",
		"＝1": "'＝1", "a=1": "a=1",
	} {
		f := testFile(t, true)
		must(t, f.write(t.Context(), testLetter("a", data)))
		got := readColumn(t, f, originalDataColumn)[0]
		id := readColumn(t, f, "job_id")[0]
		if got != want || id != "-5" {
			t.Errorf("%q: got %q and %q, want %q and -5", data, got, id, want)
		}
	}
}

func TestOtherTextIsNeverCut(t *testing.T) {
	const own = "my notes"
	for _, isCSV := range []bool{false, true} {
		f := testFile(t, isCSV)
		must(t, f.create(t.Context()))
		must(t, os.WriteFile(f.path, []byte(own), 0o600))
		refusal := f.write(t.Context(), testLetter("a", "x"))
		text, err := os.ReadFile(f.path)
		must(t, err)
		if isCSV && (refusal == nil || string(text) != own) || !isCSV && !strings.HasPrefix(string(text), own+"\n{") {
			t.Errorf("got %v, and the file has %q", refusal, text)
		}
	}
}
