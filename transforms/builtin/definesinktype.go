package builtin

import (
	"fmt"
	"regexp"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var defineSinkTypeSpec = transforms.Spec[defineSinkType]{
	Name:    "DefineSinkType",
	Summary: "Sets the SQL types of the columns that Spillway creates.",
	New:     newDefineSinkType,
	Examples: []transforms.Example{{
		Summary: "Rows pass as they are",
		Options: `columns = [{ column = id, type = "bigint unsigned" }, { column = name, type = "varchar(40)" }]`,
		Fields:  `id = int, name = string`,
		Input:   `{"id":1,"name":"Ann"}`,
		Output:  []string{`{"id":1,"name":"Ann"}`},
	}},
}

type defineSinkType struct {
	Columns []struct {
		Field string `key:"column" required:"true" help:"the field"`
		Type  string `key:"type" required:"true" help:"the column's type, as you write it in SQL. It may have sizes, enum values, unsigned, a time zone, a character set, a collation or array brackets. The job does not start if it has anything else, such as a default or a constraint"`
	} `key:"columns" required:"true" help:"a list with one block for each column"`
}

// sqlType is the whole grammar of what is put into a CREATE TABLE. Only the type's own name and those of a
// character set and a collation are free words, and a quoted value has nothing that could end it.
var sqlType = func() *regexp.Regexp {
	const (
		name      = `[a-z_][a-z0-9_]*`
		argument  = ` *(?:-?\d+|` + name + `|'[\pL\pN _.,:/+@#&=<>()-]*') *`
		arguments = `(?: *\(` + argument + `(?:,` + argument + `)*\))?`
		word      = `precision|varying|character|char|varchar|unsigned|signed|zerofill|binary|with(?:out)? +time +zone|` +
			`year|month|day|hour|minute|second|to|(?:character +set|charset|collate) +(?:` + name + `|"[\w.-]+")`
	)
	return regexp.MustCompile(
		`(?i)\A *` + name + `(?:\.` + name + `)?` + arguments + `(?: +(?:` + word + `)` + arguments + `| *\[\d*\])* *\z`,
	)
}()

// notAType are the words that would start a constraint where a column may have no type, as on SQLite.
var notAType = regexp.MustCompile(
	`(?i)\A *(?:as|check|collate|constraint|default|generated|not|null|primary|references|unique)\b`,
)

func newDefineSinkType(options defineSinkType, _ transforms.Env) (transforms.Transform, error) {
	const longest = 4096
	if len(options.Columns) == 0 {
		return nil, badOption("columns", "must list at least one column")
	}
	seen := map[string]bool{}
	for i, column := range options.Columns {
		if len(column.Type) > longest || !sqlType.MatchString(column.Type) || notAType.MatchString(column.Type) {
			return nil, badOption(
				fmt.Sprintf("columns[%d].type", i),
				"must be a type and nothing more, such as varchar(40), decimal(10,2) unsigned, enum('a','b') or timestamp(3) "+
					"with time zone",
			)
		}
		if seen[column.Field] {
			return nil, badOption(fmt.Sprintf("columns[%d].column", i), "the field %q is given a type twice", column.Field)
		}
		seen[column.Field] = true
	}
	return options, nil
}

func (d defineSinkType) Bind(in *row.Schema) (transforms.Step, error) {
	output := in
	sources := make([]int, in.Len())
	for i := range sources {
		sources[i] = i
	}
	for i, column := range d.Columns {
		field, err := fieldName{fmt.Sprintf("columns[%d].column", i), column.Field}.find(in)
		if err != nil {
			return transforms.Step{}, err
		}
		if field.position >= 0 {
			field.SinkType = column.Type
			output, _ = output.With(field.Field)
		}
	}
	return rearrange(output, sources), nil
}
