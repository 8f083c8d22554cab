//go:build integration

package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// ordersJob is a streaming job with the table t, which has yet to run.
func ordersJob(t *testing.T, o e2e.Options, env string) *e2e.Sandbox {
	t.Helper()
	s := e2e.New(t, o)
	s.Exec("CREATE TABLE t (id bigint PRIMARY KEY, country varchar(2) NOT NULL)")
	s.WriteJob(e2e.Job{Streaming: true, Env: "http.listen = 0\n" + env})
	return s
}

// orders returns good rows with ids from 0 on.
func orders(count int) (messages []string) {
	for id := range count {
		messages = append(messages, fmt.Sprintf(`{"id":%d,"country":"FR"}`, id))
	}
	return messages
}

func badOrders(count int) []string { return slices.Repeat([]string{`{"id":-1}`}, count) }

func TestTheOverviewSaysWhetherAJobKeepsUp(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := ordersJob(t, o, "read_limit.rows_per_second = 20")
		var records []*kgo.Record
		for _, message := range orders(5000) {
			records = append(records, &kgo.Record{Value: []byte(message), Timestamp: time.Now().Add(-time.Hour)})
		}
		s.ProduceRecords(records...)
		api := connect(t, s.StartMember(), s.Name)
		b := openTab(t, api)
		b.visit("/")
		b.see(".outlook", "Catches up in about")
		b.await(`document.querySelector("#lag .line path").getAttribute("d").includes("L")`)
		b.await(`+document.querySelector("#rate").textContent > 5`)
		status := decode[struct {
			Rate     float64 `json:"rows_per_second"`
			Delay    float64 `json:"delay_seconds"`
			CaughtUp float64 `json:"caught_up_in_seconds"`
		}](api.get(""), http.StatusOK)
		if status.Rate > 45 || status.Delay < 3500 || status.Delay > 3900 || status.CaughtUp < 100 {
			t.Errorf("5,000 rows that are an hour old, at 20 a second, give %+v", status)
		}
		e2e.Contains(t, "the status", s.Run("status").Expect(0).Stdout, "rows a second", "catches up in about", " min\n")

		t.Log("the page is updated in place")
		b.do(chromedp.EmulateViewport(240, 812)) // so that the partitions scroll
		b.await(`(window.before = {
			button: document.querySelector("[data-do=pause]"), written: document.querySelector("#written").textContent,
			table: Object.assign(document.querySelector("#partitions"), { scrollLeft: 20 }),
		}).table.scrollLeft === 20`)
		b.await(`getSelection().selectAllChildren(document.querySelector("h1")) ?? true`)
		b.await(`document.querySelector("#written").textContent !== before.written`)
		e2e.Equal(t, "the selected text", evaluate[string](b, "getSelection().toString()"), s.Name)
		e2e.Equal(t, "the sideways scroll", evaluate[int](b, `document.querySelector("#partitions").scrollLeft`), 20)
		e2e.Equal(t, "the button is the same", evaluate[bool](b, "before.button.isConnected"), true)

		t.Log("a click counts although the page is updated in the middle of it")
		release := b.holdDown("[data-do=pause]")
		b.await(`before.written = document.querySelector("#written").textContent`)
		b.await(`document.querySelector("#written").textContent !== before.written`)
		release()
		b.confirm()
		b.see(".outlook", "Messages are waiting")
		b.see("#rate", "0")
	})
}

func TestRowsThatAreOnlyLoggedCountAsErrors(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := ordersJob(t, o, "error_handler.mode = LOG")
		s.Produce(append(orders(100), badOrders(400)...)...)
		b := openTab(t, connect(t, s.StartMember(), s.Name))
		b.visit("/")
		b.see("#error-count", "400 rejected rows")
		expectAbsent(t, "the chart", evaluate[string](b, `document.querySelector(".errors").textContent`), "No errors")
		b.see(".outlook", "Keeping up")
		b.see("#troubles .callout", "under mode = LOG: 400")

		b.click(".tabs a", "Tables")
		b.click("#verify-all", "")
		b.see("#verdict.warn", "The copy is not complete")
		expectAbsent(t, "the verdict", evaluate[string](b, `document.querySelector("#verdict").textContent`), "error queue")
		b.click(".tabs a", "Tables")
		b.see(".target .verified .warn", "Lacks rejected rows")
	})
}

func TestTheGaugeOfALimitThatHasPausedTheJobIsFull(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := ordersJob(t, o,
			"sink_error_handler { max_error_ratio = 0.05, max_error_ratio_min_records = 100, on_exceed = PAUSE }")
		s.Produce(append(orders(195), badOrders(20)...)...)
		api := connect(t, s.StartMember(), s.Name)
		b := openTab(t, api)
		b.visit("/")
		b.see(".titled .badge", "Paused")
		b.see(".gauge .reached", "Limit reached: 5%")
		b.await(`document.querySelector(".gauge rect.bad").getAttribute("width") === "100.00%"`)
		e2e.Contains(t, "the status", s.Run("status").Expect(0).Stdout, "would pass max_error_ratio")
		api.page("/metrics").expect(http.StatusOK, `limit="max_error_ratio",stage="SINK"} 1`+"\n")
	})
}
