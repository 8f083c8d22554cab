//go:build integration

package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func (b *tab) findRow(text string) {
	b.t.Helper()
	b.click(".tabs a[href$=trace]", "")
	b.await(`document.querySelector("#text").value === ""`)
	b.fill("#text", text)
	b.click("#find", "")
}

func TestAnOperatorFindsRepairsAndVerifiesOnAPhone(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		const markup = "<b id=injected>"
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE t (id bigint PRIMARY KEY, country varchar(2) NOT NULL)")
		s.WriteJob(
			e2e.Job{
				Streaming: true,
				Env:       "http.listen = 0\n" + withTokens,
				Source:    "schema = auto, unknown_fields = add_column",
			},
		)
		s.Produce(append(orders(10), `{"id":10,"country":"FR","note":"`+markup+`"}`, `{"id":11}`)...)
		api := connect(t, s.StartMember(), s.Name).as(operatorToken)
		api.awaitPending(1)
		api.get("/tables").expect(http.StatusOK, `"table":"t","inserts":11`, `"pending_letters":1`, `"verification":null`)
		for _, page := range []string{"/trace", "/verification"} {
			api.as(readerToken).page("/jobs/" + s.Name + page).expect(http.StatusForbidden)
		}

		b := openTab(t, api)
		b.do(chromedp.EmulateViewport(375, 812))
		b.visit("/")
		b.signIn()
		b.click(".tabs a", "Tables")
		b.see(".target .verified", "Never verified")
		b.click(".changes summary", "Schema changes: 1")
		b.see(".changes li", "Column note of t was added")
		b.click(".target .pending", "1")
		b.see("#selected", "1 letter")

		t.Log("a row is missing because it was rejected")
		b.findRow("id = 11")
		b.see(".story .outcome-rejected", "NULL_NOT_ALLOWED")
		expectAbsent(t, "a rejected row's story", evaluate[string](b, "document.body.innerText"), "Agrees")
		b.click(".story a", "Open its dead letter")
		b.see("h1", "NULL_NOT_ALLOWED")
		b.findRow("11")
		b.see("[role=alert]", "Write a field and its value")
		b.findRow("id=99")
		b.see("#empty", "No message matches")

		t.Log("another is missing because somebody has deleted it")
		s.Exec("DELETE FROM t WHERE id = 10", "UPDATE t SET country = 'fr' WHERE id = 3")
		b.findRow("id=10")
		b.see(".now", "has no such row")
		b.see(".story .outcome-written", markup)
		e2e.Equal(t, "an element was made", evaluate[bool](b, `document.getElementById("injected") !== null`), false)
		b.click(".now button", "Verify the table")
		b.see("#verdict.bad", "1 missing, 1 different and 0 extra")
		b.see(".differences td", "fr")

		t.Log("a repair writes no more than was confirmed")
		s.Exec("DELETE FROM t WHERE id = 4")
		b.click("#repair summary", "")
		b.click("#confirm-repair", "Repair 2 rows")
		b.see("#verdict", "than you have confirmed")
		e2e.Equal(t, "rows after the refused repair", s.Count("t"), 9)
		b.click("#repair summary", "")
		b.click("#confirm-repair", "Repair 3 rows")
		b.see("#verdict.warn", "3 rows repaired")
		b.see("#verdict", "The copy is not complete")
		e2e.Equal(t, "rows after the repair", len(s.Rows("SELECT id FROM t WHERE country = 'FR'")), 11)
		api.act("replay", `{"filter":{},"set":["country=DE"]}`)
		b.click("#verify-again", "")
		b.see("#verdict.good", "12 rows checked, and all agree")
		b.click(".tabs a", "Tables")
		b.see(".target .verified", "No difference")
	})
}

func TestADebeziumLetterOpensOnItsRow(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE t (id bigint PRIMARY KEY, qty int)")
		s.WriteJob(e2e.Job{Source: "format = debezium_json, schema = auto"})
		const image = `{"type":"struct","optional":true,"field":"%s","fields":[` +
			`{"type":"int64","optional":false,"field":"id"},{"type":"int32","optional":true,"field":"qty"}]}`
		s.Produce(fmt.Sprintf(`{"schema":{"type":"struct","name":"shop.t.Envelope","fields":[`+image+`,`+image+`]},`+
			`"payload":{"before":null,"after":{"id":1,"qty":"many"},"op":"c"}}`, "before", "after"))
		s.Run("run").Expect(0)
		api := serve(t, s)
		b := openTab(t, api)
		b.do(chromedp.EmulateViewport(375, 812))
		b.visit("/jobs/" + s.Name + "/letters/" + api.firstID(""))
		b.inSight(".at-fault", `"many"`)
		expectAbsent(t, "the page", evaluate[string](b, "document.body.innerText"), "Envelope")
		b.click(".schema summary", "")
		b.see(".schema pre", "shop.t.Envelope")

		b.click("[data-do=edit]", "")
		b.see("dialog[open] .cautions", "a decimal may be base64 text")
		b.await(`((area) => area.value.startsWith('"payload"', area.selectionStart))(document.querySelector("#payload"))`)
		b.fill("#payload", `{"before":null,"after":`)
		b.click("dialog[open] [data-do=dry-run]", "")
		b.see("dialog[open] .preview", "Would fail again")
		expectAbsent(t, "the dry run", evaluate[string](b, `document.querySelector(".preview").textContent`), "no such field")
	})
}
