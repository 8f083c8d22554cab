package format

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/format/event"
)

func TestRenamesAreReadFromStatements(t *testing.T) {
	for statement, want := range map[string]string{
		"ALTER TABLE t RENAME COLUMN a TO b":                                             "a>b",
		"/* tool */ alter table `d`.`t`\n change column `a b` `c``d` int, ADD e int":     "a b>c`d >e",
		"ALTER TABLE t CHANGE a a bigint":                                                "",
		"ALTER TABLE t MODIFY a int COMMENT 'x, CHANGE a b', CHANGE für größe int":       "für>größe",
		"ALTER TABLE t DROP a, RENAME COLUMN b TO a":                                     "a> b>a",
		"ALTER TABLE t DROP KEY k, ADD KEY k (a), DROP PRIMARY KEY, DROP `key`":          "key>",
		"ALTER TABLE t ADD COLUMN (a decimal(6,2), b int), DROP c":                       ">a >b c>",
		`ALTER TABLE t ADD c text DEFAULT "#fff, DROP x", CHANGE "a#" b text`:            ">c a#>b",
		"SET STATEMENT x=1 FOR ALTER TABLE t WAIT 5 CHANGE a b int /*!80000 , DROP c */": "a>b c>",
		"ALTER TABLE t RENAME TO u":                                                      "",
		"CREATE TABLE t (a int, `change` int)":                                           "",
	} {
		var got []string
		for _, rename := range schemaChange(statement, "d.t", event.Position{}).Renames {
			got = append(got, rename.From+">"+rename.To)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", statement, got, want)
		}
	}
}

func TestDefaultsAreReadFromStatements(t *testing.T) {
	const none = "(none)"
	for definition, want := range map[string]string{
		"varchar(10) NOT NULL DEFAULT 'it''s, \\'new\\'' COMMENT 'DEFAULT 1'": "it's, 'new'",
		"decimal(8,2) default -1.50, ADD b int DEFAULT 2":                     "-1.50",
		"int, ADD b int DEFAULT 2":                                            none,
		`char(9) DEFAULT 'a\tb\Zc\%d\qe\\'`:                                   "a\tb\x1ac\\%dqe\\",
		`char(9) DEFAULT "#a""b''"`:                                           `#a"b''`,
		"tinyint(1) DEFAULT true":                                             "1",
		"bit(3) DEFAULT b'101'":                                               "5",
		"bigint(20) unsigned NOT NULL AFTER id":                               "0",
		"varchar(5) NOT NULL":                                                 "",
		"enum('a','b') NOT NULL":                                              "a",
		"int NOT NULL AUTO_INCREMENT":                                         none,
		"datetime NOT NULL DEFAULT CURRENT_TIMESTAMP":                         none,
		"int DEFAULT NULL":                                                    none,
		"int DEFAULT 0x10":                                                    none,
	} {
		added := schemaChange("ALTER TABLE t ADD COLUMN a "+definition, "d.t", event.Position{}).Renames[0]
		if added.HasDefault != (want != none) || added.HasDefault && added.Default != want {
			t.Errorf("%s: got %+v, want %q", definition, added, want)
		}
	}
}

func TestCascadesAreReadFromStatements(t *testing.T) {
	const key = "FOREIGN KEY (a, b) REFERENCES "
	for statement, want := range map[string]string{
		"CREATE TABLE t (a int,\n CONSTRAINT `k` " + key + "`p q` (`x`,`y`) ON DELETE CASCADE)":   "p q",
		"ALTER TABLE t ADD " + key + "d.p(x, y) on delete no action on update cascade":            "p",
		"CREATE TABLE t (" + key + "p (x, y), " + key + "q (x, y) MATCH FULL ON DELETE SET NULL)": "q",
		"CREATE TABLE t (" + key + "p (x, y) ON DELETE RESTRICT)":                                 "",
		"CREATE TABLE t (a int COMMENT '" + key + "p (x, y) ON DELETE CASCADE')":                  "",
	} {
		var got []string
		for _, cascade := range schemaChange(statement, "d.t", event.Position{}).Cascades {
			got = append(got, cascade.Parent)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", statement, got, want)
		}
	}
}
