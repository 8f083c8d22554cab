//go:build integration

package console_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// desk is one job's queue in one browser. Its steps take their own letters, and run in order.
type desk struct {
	*tab
	s   *e2e.Sandbox
	api client
	// queue is the page's path. orders and people are the names of the two source tables.
	queue, orders, people string
}

const (
	deskOrders = 30
	// longNote is more than a letter's copies keep of a message.
	longNote = 20_000
)

// newDesk has a job in a zone other than UTC, which drops fields that have no column.
func newDesk(t *testing.T, o e2e.Options) *desk {
	t.Helper()
	s := e2e.New(t, o)
	d := &desk{s: s, queue: "/jobs/" + s.Name + "/letters", orders: s.Name, people: s.Name + "_people"}
	s.Exec("CREATE TABLE t (id bigint PRIMARY KEY, country varchar(4) NOT NULL, qty int CHECK (qty > 0))")
	s.CreateTopic(d.people, 1, nil)
	s.WriteJob(e2e.Job{
		Env:    `job.time_zone = "Asia/Shanghai"`,
		Source: fmt.Sprintf(`topic = "%s,%s", schema = auto, unknown_fields = ignore`, d.orders, d.people),
	})
	var records []*kgo.Record
	for id := range deskOrders {
		message := fmt.Appendf(nil, `{"id":%d,"ref":"order-%02[1]d"}`, id)
		records = append(records, &kgo.Record{Topic: d.orders, Value: message})
	}
	for _, message := range []string{
		`{"id":100,"country":"DE","qty":0,"name":"MÜLLER"}`,
		`{"id": 101, "country": "DE", "qty": 0, "name": "M\u00dcLLER \u5f20\u4e09"}`,
		`[{"id":102,"country":"FR"},{"id":103,"country":null,"ref":"several"},{"id":104,"country":"JP"}]`,
		`{"id":105,"ref":"long","note":"` + strings.Repeat("x", longNote) + `the end"}`,
	} {
		records = append(records, &kgo.Record{Topic: d.people, Value: []byte(message)})
	}
	s.Send(records...)
	s.Run("run").Expect(0)
	d.api = serve(t, s)
	d.tab = openTab(t, d.api)
	return d
}

func (d *desk) search(text string) {
	d.t.Helper()
	d.visit(d.queue + "?search=" + url.QueryEscape(text))
}

// listed counts the rows of a page without drawing it, which would take much longer.
func (d *desk) listed(path string) int {
	d.t.Helper()
	return strings.Count(d.api.page(path).expect(http.StatusOK).text, `<li class="row"`)
}

// colleagueIgnores ignores the one letter that has a text, through the API.
func (d *desk) colleagueIgnores(text string) {
	d.t.Helper()
	e2e.Equal(d.t, "ignored letters", d.api.act("ignore", fmt.Sprintf(`{"filter":{"search":%q}}`, text)).Result.Done, 1)
}

func (d *desk) expectCountries(where string, want ...string) {
	d.t.Helper()
	e2e.EqualList(d.t, "the rows with "+where, d.s.Rows("SELECT id, country FROM t WHERE "+where+" ORDER BY id"), want...)
}

// expectNoTick waits for a report that has a text, which must not look like a success.
func (d *desk) expectNoTick(text string) {
	d.t.Helper()
	d.see("#tray .report.warn", text)
	d.click("#tray .report.warn [data-do=dismiss-report]", "")
}

// setCountry chooses that field in the replay dialog's last picker, and types its value.
func (b *tab) setCountry(value string) {
	b.t.Helper()
	b.await(`((picker) => {
		picker.value = "country";
		return picker.value && picker.dispatchEvent(new Event("input", { bubbles: true }));
	})(document.querySelector(".repair:last-child select"))`)
	b.fill(".repair:last-child [name=value]", value)
}

// inSight waits until the top of an element is on the screen, with nothing over it. It does not scroll.
func (b *tab) inSight(selector, text string) {
	b.t.Helper()
	b.await(`((e) => {
		const box = e.getBoundingClientRect();
		return e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + Math.min(box.height / 2, 20)));
	})(` + find(selector, text) + `)`)
}

func TestTheQueueInABrowser(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		d := newDesk(t, o)
		for _, step := range []struct {
			name string
			run  func(*desk)
		}{
			{"search finds what people type", (*desk).searchAsTyped},
			{"a letter is shown and exported as it is", (*desk).showAndExport},
			{"letters that a colleague has ignored are left alone", (*desk).raceAColleague},
			{"a repair stores what was meant", (*desk).repairAField},
			{"every count equals its list", (*desk).followEveryCount},
			{"times select what they show", (*desk).selectByTime},
			{"doing nothing gets no tick", (*desk).doNothing},
			{"the page keeps its place", (*desk).keepThePlace},
			{"a phone shows what matters", (*desk).useAPhone},
			{"all of it is in Chinese", (*desk).readChinese},
		} {
			began := time.Now()
			step.run(d)
			t.Log(step.name, "in", time.Since(began).Round(time.Millisecond))
		}
	})
}

func (d *desk) searchAsTyped() {
	d.api.act("ignore", `{"filter":{"search":"order-29"},"reason":"Doppelt gesendet, ÄRGERLICH"}`)
	for text, want := range map[string]int{
		"order-07 ": 1, `"qty": 0`: 2, `qty":0`: 2, `"country": "DE",   "qty": 0,`: 2, `"qty": 1`: 0,
		"müller": 2, "müller 张三": 1, "möller": 0, d.api.firstID("search=order-07"): 1,
	} {
		e2e.Equal(d.t, "letters with "+text, d.listed(d.queue+"?search="+url.QueryEscape(text)), want)
	}
	d.search("ärgerlich")
	d.click("#other-statuses", "(1)")
	d.see(".row", "order-29")
	d.api.act("replay", `{"filter":{"status":"ignored"}}`)
	e2e.Equal(d.t, "the reason after a replay that failed", len(d.s.Queue("--status", "all", "--search", "gesendet ")), 1)
}

func (d *desk) showAndExport() {
	d.search("several")
	d.see(".row samp", "Row 2 of 3")
	d.click(".row summary", "")
	d.see(".row .at-fault", "null")
	e2e.Equal(d.t, "lines at fault", evaluate[int](d.tab, `document.querySelectorAll(".at-fault").length`), 1)
	d.click(".row .at-fault", "")
	d.check("several-rows")

	d.search("张三")
	d.see(".row samp", "MÜLLER 张三")
	d.click(".row summary", "")
	d.see(".row .payload", "MÜLLER 张三")
	d.click("[data-do=edit]", "")
	d.await(`document.querySelector("#payload").value.includes("张三")`)
	d.s.DLQ("show", d.api.firstID("search=101,")).Expect(0, "MÜLLER 张三")

	d.visit(d.queue + "?table=" + d.people)
	d.click("#tick-page", "")
	d.click("#export", "")
	d.confirm()
	d.see("#tray .report.good", "4 exported")
	e2e.Contains(d.t, "the export", d.downloaded(".csv"), "MÜLLER 张三", strings.Repeat("x", longNote)+"the end")
	files, err := filepath.Glob(filepath.Join(d.downloads, "*.csv"))
	must(d.t, err)
	saved := filepath.Join(d.s.Dir, "letters.csv")
	d.s.DLQ("export", "--output", saved).Expect(0)
	for _, file := range append(files, saved) {
		content, err := os.ReadFile(file)
		must(d.t, err)
		e2e.Equal(d.t, "the start of "+file, string(content[:3]), "\uFEFF")
	}
	_, err = csv.NewReader(strings.NewReader(d.s.DLQ("export").Expect(0, "the end").Stdout)).ReadAll()
	must(d.t, err)
}

func (d *desk) raceAColleague() {
	d.search("order-00")
	d.click("#tick-page", "")
	d.click("#replay", "")
	d.setCountry("DE")
	d.colleagueIgnores("order-00")
	d.confirm()
	d.expectNoTick("Left alone: 1 letter")

	d.visit(d.queue + "?status=all&search=order-0")
	d.click(`.row[data-status=ignored] .tick input`, "")
	d.click(`.row[data-id="`+d.api.firstID("search=order-01")+`"] .tick input`, "")
	d.click("#replay", "")
	d.see("dialog[open] .cautions", "1 letter that someone has ignored")
	d.check("cautions")
	d.setCountry("DE")
	d.colleagueIgnores("order-01")
	d.confirm()
	d.expectNoTick("Left alone: 1 letter")
	d.expectCountries("id < 100", "0|DE")
}

func (d *desk) repairAField() {
	d.search("order-02")
	d.click("#tick-page", "")
	d.click("#replay", "")
	d.click(".repair [name=value]", "")
	d.await(`((picker) => {
		picker.querySelector("[data-other]").selected = true;
		return picker.dispatchEvent(new Event("input", { bubbles: true }));
	})(document.querySelector(".repair select"))`)
	d.fill(".repair [name=other]", "qyt")
	d.fill(".repair [name=value]", "5")
	d.click("[data-do=add-repair]", "")
	d.setCountry(" 'DE' ")
	d.confirm()
	d.see("dialog[open] .report.bad", "no field qyt")
	d.fill(".repair [name=other]", "qty")
	d.click("dialog[open] [data-do=dry-run]", "")
	d.see(".preview .changed", `country no such field → "DE"`)
	d.see(".preview .same", `"order-02"`)
	d.check("repair")
	d.confirm()
	d.see("#tray .report.good", "1 replayed")

	replay := func(flags ...string) e2e.Result {
		return d.s.DLQ("replay", append(flags, "--yes", "--search", "order-03")...)
	}
	replay("--set", "contry=DE").Expect(2, "did you mean `country`?")
	replay("--set", "country = DE", "--dry-run").
		Expect(0, `before  id=3 ref="order-03"`+"\n", `after   id=3 ref="order-03" country="DE"`)
	replay("--set", "country = DE").Expect(0)
	d.expectCountries("id IN (2, 3)", "2|DE", "3|DE")
	d.expectCountries("qty = 5", "2|DE")
}

type countedLink struct {
	Path  string
	Count int
}

func (d *desk) expectListed(links []countedLink) {
	d.t.Helper()
	for _, link := range links {
		e2e.Equal(d.t, "letters at "+link.Path, d.listed(link.Path), link.Count)
	}
}

func (d *desk) followEveryCount() {
	d.visit(d.queue)
	d.click(".cause", "CHECK_FAILED")
	d.see("#chip-cause", "CHECK_FAILED")
	links := evaluate[[]countedLink](d.tab, `[...document.querySelectorAll(".segments a, .legend a, .cause")].map((a) => (
		{ path: a.pathname + a.search, count: Number(a.querySelector("b, small").textContent) }))`)
	e2e.Equal(d.t, "counts on the page", len(links), 5+2+3)
	d.expectListed(links)
	d.click("#status-replayed", "0")
	d.see("#empty", "No letter in this tab matches")
	d.see("#chip-cause", "CHECK_FAILED · "+d.people)

	// The letters have now first failed two hours before they last did.
	d.s.Exec("UPDATE spillway_letters SET first_at = first_at - 7200000")
	d.visit("/jobs/" + d.s.Name)
	d.see(".errors .plot a", "")
	bars := evaluate[[]countedLink](d.tab, `[...document.querySelectorAll(".errors .plot a")].map((a) => (
		{ path: a.getAttribute("href"), count: parseInt(a.ariaLabel) }))`)
	d.expectListed(bars)
}

func (d *desk) selectByTime() {
	id := d.api.firstID("search=order-04")
	failed := decode[struct {
		At time.Time `json:"occur_time"`
	}](d.api.get("/letters/"+id), http.StatusOK).At
	for bound, want := range map[string]int{"since": 1, "until": 0} {
		for _, layout := range []string{"2006-01-02 15:04", "2006-01-02 15:04:05 UTC"} {
			path := d.queue + "?search=order-04&" + bound + "=" + url.QueryEscape(failed.Format(layout))
			e2e.Equal(d.t, "letters at "+path, d.listed(path), want)
		}
	}
	// An hour later in UTC is long before the failure in the job's zone.
	for since, want := range map[time.Duration]string{-time.Hour: ".story", time.Hour: "#empty"} {
		d.visit("/jobs/" + d.s.Name + "/trace")
		d.fill("#text", "id=4")
		d.fill("[name=since]", failed.Add(since).Format("2006-01-02 15:04"))
		d.click("#find", "")
		d.see(want, "")
	}
	inJobZone := failed.Add(8 * time.Hour).Format("2006-01-02T15:04:05")
	d.s.DLQ("list", "--id", id, "--since", inJobZone).Expect(0, inJobZone+"+08:00")

	// The letter is inside this age when it is counted, and outside it when the action starts. A slow machine may need
	// a second try to count it in time.
	var query string
	var counted struct {
		AsOf string `json:"as_of"`
	}
	margin := 500 * time.Millisecond
	e2e.Eventually(d.t, "a page that has the letter", func() bool {
		margin *= 2
		query = fmt.Sprintf("search=order-04&since=%dms", (time.Since(failed) + margin).Milliseconds())
		must(d.t, json.Unmarshal([]byte(d.api.get("/selection?"+query).text), &counted))
		d.visit(d.queue + "?" + query)
		return evaluate[bool](d.tab, `document.querySelector(".row") !== null`)
	})
	d.click("#select-all", "")
	e2e.Eventually(d.t, "the letter to grow too old", func() bool { return d.api.count(query) == 0 })
	e2e.Equal(d.t, "letters as of the count", d.api.count(query+"&as_of="+counted.AsOf), 1)
	d.click("#ignore", "")
	d.fill("#ignore-dialog [name=reason]", "too late")
	d.confirm()
	d.see("#tray .report.good", "1 ignored")
}

func (d *desk) doNothing() {
	for order, action := range map[string]string{"order-05": "ignore", "order-06": "export"} {
		d.search(order)
		d.click("#tick-page", "")
		d.click("#"+action, "")
		if action == "ignore" {
			d.fill("#ignore-dialog [name=reason]", "twice")
		}
		d.colleagueIgnores(order)
		d.confirm()
		d.expectNoTick("found nothing to do")
	}

	d.visit("/jobs/" + d.s.Name + "/activity")
	d.see(".activity .badge.warn", "Incomplete")

	changed := func(action string) bool {
		return decode[struct{ Changed bool }](d.api.post("/"+action, ""), http.StatusOK).Changed
	}
	e2e.Equal(d.t, "resuming a job that is not paused", changed("resume"), false)
	for _, action := range []string{"pause", "resume"} {
		d.visit("/jobs/" + d.s.Name)
		d.click("[data-do="+action+"]", "")
		e2e.Equal(d.t, "the first "+action, changed(action), true)
		d.confirm()
		d.expectNoTick("Nothing has changed")
	}

	d.visit(d.queue)
	expectAbsent(d.t, "the queue", evaluate[string](d.tab, "document.body.textContent"), " --")
	expectAbsent(d.t, "the API's hints", d.api.get("/stats").text, " --")
	d.s.DLQ("stats").Expect(0, "--set country=VALUE")
}

func (d *desk) keepThePlace() {
	d.visit(d.queue + "?limit=5&table=" + d.orders)
	for range 2 {
		first := evaluate[string](d.tab, `document.querySelector(".row").dataset.id`)
		d.click("#older", "")
		d.await(fmt.Sprintf(`document.querySelector(".row").dataset.id !== %q`, first))
	}
	ids := evaluate[[]string](d.tab, `[...document.querySelectorAll(".row")].map((row) => row.dataset.id)`)
	row := func(i int) string { return `.row[data-id="` + ids[i] + `"]` }
	d.click(row(0)+" .tick input", "")
	d.click(row(1)+" .tick input", "")
	d.click("#replay", "")
	d.setCountry("DE")
	d.fill("#replay-dialog [name=rate]", "0.01")
	d.confirm()
	d.see("#tray", "Done: 1 of 2")
	d.click(row(2)+" .tick input", "")
	d.click(row(3)+" summary", "")
	d.click("#tray [data-do=cancel-task]", "")
	d.await(fmt.Sprintf(`!document.querySelector(%q) || !document.querySelector(%q)`, row(0), row(1)))
	d.see(row(2)+" :checked", "")
	d.see("#selected", "1 selected")

	d.click(row(3)+" [data-do=edit]", "")
	d.fill("#payload", `{"id":1}`)
	for range 3 {
		d.press(kb.Escape)
	}
	d.see("dialog[open] .discard", "Discard what you have typed?")
	d.check("discard")
	d.click("dialog[open] [data-do=keep-editing]", "")
	e2e.Equal(d.t, "the edit", evaluate[string](d.tab, `document.querySelector("#payload").value`), `{"id":1}`)
	d.press(kb.Escape)
	d.click("dialog[open] .discard button", "Discard")
	d.await(`!document.querySelector("dialog[open]")`)
}

func (d *desk) useAPhone() {
	d.do(chromedp.EmulateViewport(375, 640))
	d.visit(d.queue)
	d.click(".cause", "NULL_NOT_ALLOWED")
	d.see("#chip-cause", "NULL_NOT_ALLOWED")
	d.inSight(".row .where", d.orders)

	d.click(".row:nth-child(8) .tick input", "")
	d.colleagueIgnores("order-28")
	d.inSight("#changed", "")
	d.inSight("#selected", "1 selected")
	d.inSight("#replay", "")
	d.check("notice")
	d.do(chromedp.EmulateViewport(375, 640))

	d.click("#replay", "")
	d.click("dialog[open] [data-do=dry-run]", "")
	d.inSight("dialog[open] .report.warn li", "NULL_NOT_ALLOWED")
	d.check("failed-dry-run")
}

func (d *desk) readChinese() {
	d.visit(d.queue)
	d.check("causes")
	d.click("#language", "")
	d.see(".cause .hint", "这些行缺少 country")
	d.check("zh-causes")
	d.click(".cause", "NULL_NOT_ALLOWED")
	d.see("#chip-cause", "原因")
	d.click(".row summary", "")
	d.see(".row .detail", "尝试记录")
	d.check("zh-row")
	d.click(".row .tick input", "")
	d.click("#replay", "")
	d.setCountry("NULL")
	d.confirm()
	d.see("dialog[open] .report.bad", "既可能是空值")
	d.setCountry("中国")
	d.click("dialog[open] [data-do=dry-run]", "")
	d.see("dialog[open] .report.good", "1 条可重放")
	d.check("zh-repair")
	d.confirm()
	d.see("#tray .report.good", "1 条已重放")
	e2e.Equal(d.t, "repaired rows", len(d.s.Rows("SELECT id FROM t WHERE country = '中国'")), 1)
	d.visit(d.queue + "/" + d.api.firstID("status=ignored&search=order-29"))
	d.see(".detail", "理由：Doppelt gesendet")
	d.check("zh-letter")
	d.click("[data-do=edit]", "")
	d.see("dialog[open] .cautions", "已忽略的死信也会被写入")
	d.check("zh-edit")
}
