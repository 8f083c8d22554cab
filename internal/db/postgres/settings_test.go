package postgres

import (
	"slices"
	"testing"
)

func TestOptionsAreCarriedByTransactionsWhereTheyCanBe(t *testing.T) {
	carried, startup := Driver{
		Options:    `-c  search_path=a,\ b -cwork_mem=1MB endpoint=e --statement-timeout=5s -c log_connections=on -c a.b=x\\=y`,
		SearchPath: "c",
	}.givenSettings()
	want := []setting{
		{"search_path", "a, b"},
		{"work_mem", "1MB"},
		{"statement_timeout", "5s"},
		{"a.b", `x\=y`},
		{"search_path", "c"},
	}
	if !slices.Equal(carried, want) {
		t.Errorf("carried %q, want %q", carried, want)
	}
	if want := "endpoint=e -c log_connections=on"; startup != want {
		t.Errorf("sent %q at the start, want %q", startup, want)
	}
}
