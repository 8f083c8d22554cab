//go:build integration

package debezium

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// copyAfterRewind has Debezium send a stretch of the log twice, as it does after a crash, to a table with no key.
func copyAfterRewind(t *testing.T, s servers, server testenv.Server) {
	w := newWorkload(e2e.NewDatabase(t, server), *seed)
	keyless := w.tables[slices.IndexFunc(w.tables, func(table table) bool { return table.name == "keyless" })]
	c := startConnector(t, s, w, encoding{name: "rewound", source: "format = debezium_json"})
	mark := func(number, sent int64) {
		w.db.Exec(fmt.Sprintf("INSERT INTO marks VALUES (%d)", number))
		c.awaitMarks(sent)
	}
	change := func() {
		for range *changes {
			w.db.Exec(w.insert(keyless, w.anyValue), w.changeKeyless(keyless))
		}
	}
	mark(1, 1)
	mark(2, 2)
	change()
	rewind := c.rememberPlace(s)
	change()
	mark(3, 3)
	c.stop()
	before := c.broker.Ends(c.topicOf(keyless))[0]

	rewind()
	c.awaitMarks(4) // the third mark again
	if after := c.broker.Ends(c.topicOf(keyless))[0]; after <= before {
		t.Fatalf("the connector has sent nothing again: the topic ends at %d", after)
	}
	change()
	mark(4, 5)
	c.stop()

	target := e2e.NewDatabase(t, server)
	keyless.create(target, true)
	runJob(t, s, c, target, []table{keyless})
	t.Logf("compared %d cells", compare(t, c.source, target, keyless, nil))
}

// rememberPlace returns a function that starts the stopped connector again from where the source's log ends now.
func (c *connector) rememberPlace(s servers) func() {
	t := c.t
	config := c.settings(s)
	var offsets string
	if c.source.Server.IsPostgres() {
		config["slot.name"] = c.name + "_again"
		config["snapshot.mode"] = "no_data"
		c.source.Exec(fmt.Sprintf("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", config["slot.name"]))
		offsets = `{"offsets":[{"partition":{"server":"` + c.name + `"},"offset":null}]}`
	} else {
		config["snapshot.mode"] = "recovery"
		status := strings.Split(c.source.Rows("SHOW BINARY LOG STATUS")[0], "|")
		offsets = fmt.Sprintf(`{"offsets":[{"partition":{"server":%q},"offset":{"file":%q,"pos":%s}}]}`, c.name, status[0],
			status[1])
	}
	return func() {
		body, err := json.Marshal(struct {
			Name   string   `json:"name"`
			Config settings `json:"config"`
			State  string   `json:"initial_state"`
		}{c.name + "_again", config, "STOPPED"})
		if err != nil {
			t.Fatal(err)
		}
		call(t, http.MethodPost, s.connect+"/connectors", body)
		c.url += "_again"
		c.stopAtCleanup()
		call(t, http.MethodPatch, c.url+"/offsets", []byte(offsets))
		call(t, http.MethodPut, c.url+"/resume", nil)
	}
}
