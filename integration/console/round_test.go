//go:build integration

package console_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestAnOperatorEmptiesTheQueueInABrowser(t *testing.T) {
	s, api := runShop(t, withTokens)
	b := openTab(t, api)
	b.visit("/jobs/shop/letters")
	b.signIn()
	b.see("#total", strconv.Itoa(shopLetters))

	t.Log("filter by table and cause, select all and export")
	// The largest slice starts at the top of the ring, and goes clockwise past its right edge.
	ring := evaluate[struct{ Right, Y, Height float64 }](b,
		`document.querySelector(".ring").getBoundingClientRect().toJSON()`)
	b.do(chromedp.MouseClickXY(ring.Right-ring.Height*3/40, ring.Y+ring.Height/2))
	b.see(".legend [aria-current]", "orders")
	b.see("#selected", fmt.Sprint(missingCountries+longNotes, " letters"))
	b.click(".cause", "NULL_NOT_ALLOWED")
	b.see("#selected", fmt.Sprint(missingCountries, " letters"))
	e2e.Contains(t, "the address", evaluate[string](b, "location.search"), "table=orders", "cause=")
	b.click("#tick-page", "")
	b.see("#selected", "50 selected")
	b.click("#select-all", fmt.Sprint("Select all ", missingCountries))
	b.click("#export", "")
	b.confirm()
	lines, err := csv.NewReader(strings.NewReader(b.downloaded(".csv"))).ReadAll()
	must(t, err)
	e2e.Equal(t, "exported letters", len(lines)-1, missingCountries)
	b.see("#tray", "Export finished")

	t.Log("repair and replay them")
	b.click("#replay", "")
	b.fill("#replay-dialog [name=patch]", "lft('DEU', 2) as country")
	b.click("dialog[open] [data-do=dry-run]", "")
	b.see("dialog[open]", "did you mean LEFT?")
	b.fill("#replay-dialog [name=patch]", "left('FRA', 2) as country")
	b.setCountry("DE")
	b.click("dialog[open] [data-do=dry-run]", "")
	b.see("dialog[open] .report.good", fmt.Sprint(missingCountries, " replayed"))
	e2e.EqualList(t, "rows after the dry run", s.Rows("SELECT id FROM orders WHERE country = 'DE'"))
	b.confirm()
	b.see("#empty", "No pending letter matches")
	b.see("#status-replayed", strconv.Itoa(missingCountries))
	b.see("#total", strconv.Itoa(shopLetters-missingCountries))
	e2e.Equal(t, "repaired rows", len(s.Rows("SELECT id FROM orders WHERE country = 'DE'")), missingCountries)

	t.Log("search, edit one payload and replay it")
	b.click("#clear-filters", "")
	b.see("#selected", fmt.Sprint(shopLetters-missingCountries, " letters"))
	b.fill("#search", "customer1370@")
	b.press(kb.Enter)
	b.await(`document.querySelectorAll(".row").length === 1`)
	b.click(".row summary", "")
	b.see(".row .payload", "leave it with a neighbour")
	b.click("[data-do=edit]", "")
	b.click("dialog[open] [data-do=dry-run]", "")
	b.see("dialog[open] .report.warn", "1 still failing")
	b.await(`document.querySelector("dialog[open] [data-confirm]").disabled`)
	b.fill("#payload", `{"id":1370,"country":"JP","note":"Please call"}`)
	b.click("dialog[open] [data-do=dry-run]", "")
	b.see("dialog[open] .report.good", "1 replayed")
	b.confirm()
	b.see("#empty", "No pending letter matches")
	e2e.EqualList(t, "the edited row", s.Rows("SELECT note FROM orders WHERE id = 1370"), "Please call")

	t.Log("tick two by keyboard and ignore them")
	b.visit("/jobs/shop/letters?table=refunds")
	b.press("jxjx")
	b.see("#selected", "2 selected")
	b.click("#ignore", "")
	b.fill("#ignore-dialog [name=reason]", "sent again by hand")
	b.press(kb.Enter)
	b.see("#selected", fmt.Sprint(brokenRefunds-2, " letters"))
	e2e.Equal(t, "ignored letters", api.count("status=ignored"), 2)

	t.Log("a new letter brings a notice, whose refresh keeps the filter and the ticks")
	b.click("#tick-page", "")
	s.Send(&kgo.Record{Topic: "refunds", Value: []byte("{")})
	b.click("#changed button", "Refresh")
	b.see("#select-all", fmt.Sprint("Select all ", brokenRefunds-1))
	b.see("#selected", fmt.Sprint(brokenRefunds-2, " selected"))
	e2e.Equal(t, "the address", evaluate[string](b, "location.search"), "?table=refunds")

	t.Log("cancel a slow replay")
	b.click("#select-all", "")
	b.click("#replay", "")
	b.fill("#replay-dialog [name=rate]", "0.01")
	b.confirm()
	b.click("#tray [data-do=cancel-task]", "")
	b.see("#tray", "Replay cancelled")

	t.Log("pause and resume")
	b.click(".tabs a", "Overview")
	b.click("[data-do=pause]", "")
	b.confirm()
	b.see(".titled .badge", "Paused")
	b.click("[data-do=resume]", "")
	b.confirm()
	b.see(".titled .badge", "Running")
	b.click(".tabs a", "Activity")
	b.see(".activity", "sent again by hand")
	e2e.EqualList(t, "the activity", api.activity(), "on-call resume done", "on-call pause done",
		"on-call replay cancelled", "on-call ignore done", "on-call replay done", "on-call replay done",
		"on-call export done")

	api.process.Stop(syscall.SIGTERM).Expect(0)
	b.see("#offline", "cannot be reached")
}

func TestMarkupStaysTextOnEveryPage(t *testing.T) {
	const markup = `</textarea></pre>"'><b id=injected>`
	named := fmt.Sprintf("job.name = %q", markup)
	s := finishedJob(t, embedded(t), named, 0)
	s.WriteJob(e2e.Job{Env: named, Source: "schema = auto, unknown_fields = reject"})
	s.ProduceRecords(&kgo.Record{
		Key: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}},
		Value: fmt.Appendf(nil, `{"id":1,"country":"DE",%q:%[1]q}`, markup),
	})
	s.Run("run").Expect(0)
	api := serve(t, s)
	api.job = url.PathEscape(markup)
	api.act("ignore", fmt.Sprintf(`{"filter":{},"reason":%q}`, markup))

	b := openTab(t, api)
	job := "/jobs/" + api.job
	expectText := func(selector string) {
		t.Helper()
		b.see(selector, "<b id=injected>")
		e2e.Equal(t, "an element was made in "+selector, evaluate[bool](b, `document.getElementById("injected") !== null`),
			false)
	}
	for _, page := range []string{
		job + "/activity", job + "/letters/" + api.firstID("status=all"), job + "/letters?search=" + url.QueryEscape(markup),
		job + "/letters?code=" + url.QueryEscape(markup), job, job + "x", job + "/letters?status=ignored",
	} {
		b.visit(page)
		expectText("main")
	}
	b.click(".row summary", "")
	expectText(".row .payload")
	b.click("[data-do=edit]", "")
	b.click("dialog[open] [data-do=dry-run]", "")
	expectText("dialog[open] .report")
	api.page(job+"/letters?status=ignored").expect(http.StatusOK, "&lt;b id=injected&gt;")
}
