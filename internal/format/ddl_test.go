package format

import (
	"strings"
	"testing"
)

func TestRenamesAreReadFromStatements(t *testing.T) {
	for statement, want := range map[string]string{
		"ALTER TABLE t RENAME COLUMN a TO b":                                         "a>b",
		"/* tool */ alter table `d`.`t`\n change column `a b` `c``d` int, ADD e int": "a b>c`d >e",
		"ALTER TABLE t CHANGE a a bigint":                                            "",
		"ALTER TABLE t MODIFY a int COMMENT 'x, CHANGE a b', CHANGE für größe int":   "für>größe",
		"ALTER TABLE t RENAME TO u":                                                  "",
		"CREATE TABLE t (a int, `change` int)":                                       "",
	} {
		var got []string
		for _, rename := range schemaChange(statement, "d.t", 1).Renames {
			got = append(got, rename.From+">"+rename.To)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", statement, got, want)
		}
	}
}
