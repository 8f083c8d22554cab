package config

import (
	"testing"

	"github.com/spillway/spillway/internal/hocon"
)

func TestAFilesVersionFollowsItsSettings(t *testing.T) {
	versionOf := func(text string) string {
		root, err := hocon.Parse("job.conf", []byte(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		return fileVersion(root)
	}
	const base = "env { job.name = a }\nsink { Jdbc { table = t, batch_size = 5, password = one } }"
	for text, isSame := range map[string]bool{
		"# orders\nsink { Jdbc { batch_size = \"5\", password = two, table = t } }\nenv { job.name = a }": true,
		base + "\nenv { parallelism = 8, http.listen = \":1\" }":                                          true,
		"env { job.name = a }\nsink { Jdbc { table = t, batch_size = 6, password = one } }":               false,
		base + "\ntransform { Filter { include_fields = [id] } }":                                         false,
	} {
		if (versionOf(text) == versionOf(base)) != isSame {
			t.Errorf("%s\nhas the same version: want %t", text, isSame)
		}
	}
}
