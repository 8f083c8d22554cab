package drivers

import (
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
)

func TestEachDriverIsFoundByItsNameAndSuggested(t *testing.T) {
	for _, driver := range All() {
		if !slices.Contains(driver.Schemes(), driver.Name()) {
			t.Errorf("%s is not among its own schemes", driver.Name())
		}
		for _, scheme := range driver.Schemes() {
			if found := forScheme(scheme); found != driver {
				t.Errorf("%s leads to %T, want %T", scheme, found, driver)
			}
		}
		if !strings.Contains(forms, driver.Name()) {
			t.Errorf("the suggestion for a bad URL does not name %s", driver.Name())
		}
	}
}

func TestSystemTablesAreThoseOfAnyDatabase(t *testing.T) {
	for name, want := range map[row.TableName]bool{
		{Name: "PG_class"}:                        true,
		{Name: "sqlite_schema"}:                   true,
		{Schema: "mysql", Name: "user"}:           true,
		{Schema: "pg_catalog", Name: "x"}:         true,
		{Schema: "information_schema", Name: "x"}: true,
		{Name: "mysql"}:                           false,
		{Schema: "shop", Name: "orders"}:          false,
	} {
		if got := IsSystemTable(name); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
