package starter

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

const byName = "${table_name}"

// namings are the ways to name a source table's copy, shortest first. All stay in the URL's database and schema.
var namings = []string{
	byName,
	"${schema_name}_" + byName,
	"${database_name}_" + byName,
	"${database_name}_${schema_name}_" + byName,
}

// chooseNames takes the shortest naming that keeps the most source tables apart.
func (d *draft) chooseNames(topics []*sampledTopic) error {
	var sources []row.TablePath
	for _, t := range topics {
		if t.isPlain() {
			sources = append(sources, row.TablePath{Name: underscored(t.name)})
		}
		if !t.isRead() || !t.hasChanges() {
			continue
		}
		for _, path := range t.sources() {
			if !slices.Contains(sources, path) {
				sources = append(sources, path)
			}
		}
	}
	best := byName
	for _, naming := range namings[1:] {
		gain := len(namesakes(best, sources)) - len(namesakes(naming, sources))
		if gain > 0 || gain == 0 && best != byName && gaps(naming, sources) < gaps(best, sources) {
			best = naming
		}
	}
	d.Table = best
	if best != byName {
		d.note("Some source tables share a name, such as %s, so the job names every table %s.",
			namesakes(byName, sources)[0].Name, best)
	}
	return d.refuseMerging(topics, namesakes(best, sources))
}

// refuseMerging is for the namesakes that a run would not notice: those of plain topics, and the tables of two
// connectors whose topics differ only in their prefix.
func (d *draft) refuseMerging(topics []*sampledTopic, clashing []row.TablePath) error {
	const cure = "narrow --pattern, and write a job for each"
	owners := map[row.TablePath]string{}
	for _, t := range topics {
		if t.isPlain() && slices.Contains(clashing, row.TablePath{Name: underscored(t.name)}) {
			return usage.Errorf("the rows of topic %s would share a table with others; %s", t.name, cure)
		}
		isDebezium := t.IsFlattened || t.Encoding == format.DebeziumJSON || t.Encoding == format.DebeziumAvro
		if !t.isRead() || !isDebezium {
			continue
		}
		for _, path := range t.sources() {
			if owners[path] != "" {
				return usage.Errorf("the rows of the topics %s and %s would share a table; %s", owners[path], t.name, cure)
			}
			owners[path] = t.name
		}
	}
	return nil
}

func underscored(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

func nameOf(naming string, source row.TablePath) string {
	return pipeline.Placeholders{DeclaredTable: pipeline.DeclaredTable{TablePath: source}}.Fill(naming)
}

// namesakes returns the sources that get the name of another. Some databases do not tell names apart by their case.
func namesakes(naming string, sources []row.TablePath) []row.TablePath {
	count := map[string]int{}
	for _, source := range sources {
		count[strings.ToLower(nameOf(naming, source))]++
	}
	return slices.DeleteFunc(slices.Clone(sources),
		func(source row.TablePath) bool { return count[strings.ToLower(nameOf(naming, source))] == 1 })
}

// gaps counts the sources that lack a part which the naming has.
func gaps(naming string, sources []row.TablePath) (count int) {
	for _, source := range sources {
		lacksSchema := source.Schema == "" && strings.Contains(naming, "${schema_name}")
		if lacksSchema || source.Database == "" && strings.Contains(naming, "${database_name}") {
			count++
		}
	}
	return count
}
