//go:build integration

package console_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

var screenshots = flag.String("screenshots", "",
	"a `folder` for a picture of each page, on each screen and in each scheme")

// findEnglish is a script for the phrases on show that are neither Chinese nor a row's or a server's own words.
const findEnglish = `[...document.querySelectorAll("body *:not(code, samp, pre, pre *, textarea, script)")]
	.filter((e) => e.checkVisibility() && !e.closest(".message, .full-message, .example, .attempts, [data-subject], .report ul"))
	.flatMap((e) => [...e.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data))
	.filter((text) => /[A-Z][a-z]+ [a-z]+|[a-z]+ [a-z]+ [a-z]+/.test(text) && !/[\u4e00-\u9fff]|A test order|not a database/.test(text))`

// check fails if the page is wider than a laptop or a phone, and takes its pictures.
func (b *tab) check(name string) {
	b.t.Helper()
	if evaluate[string](b, "document.documentElement.lang") != "en" {
		name += "-zh"
		e2e.EqualList(b.t, "English on the page "+name, evaluate[[]string](b, findEnglish))
	}
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"phone", 375, 812}, {"laptop", 1280, 900}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		if width := evaluate[int64](b, "document.documentElement.scrollWidth"); width > screen.width {
			b.t.Errorf("%s is %d pixels wide on a %s", name, width, screen.name)
		}
		if *screenshots == "" {
			continue
		}
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			must(b.t, err)
			picture, err := run(b, chromedp.CaptureScreenshot())
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+"-"+scheme+".png"), picture, 0o600))
		}
	}
}

func TestEveryPageFitsALaptopAndAPhone(t *testing.T) {
	t.Parallel()
	shop, member := runShop(t, withTokens+"\nerror_handler.alerts = [{ records = 20 }]")
	member.act("ignore", `{"filter":{"search":"customer1310@"},"reason":"A test order"}`)
	member.act("replay", `{"filter":{"search":"customer132"},"set":["country=DE"]}`)
	for _, code := range []string{"MALFORMED", "FOREIGN_KEY", "CHECK_FAILED", "NULL_NOT_ALLOWED"} {
		member.act("replay", `{"filter":{"ids":["`+member.firstID("code="+code)+`"]}}`)
	}
	e2e.Eventually(t, "an alert", func() bool { return shop.Count("spillway_notifications") > 0 })
	idle := finishedJob(t, embedded(t), "job.name = invoices", 0)
	broken := e2e.New(t, embedded(t))
	broken.WriteJob(e2e.Job{Env: "job.name = returns"})
	api := serve(t, shop, idle.JobFile, broken.JobFile)
	must(t,
		os.WriteFile(broken.File, []byte("This file is no database, so the job's pages have only a failure to show."), 0o600))

	shop.Exec("DELETE FROM orders WHERE id = 1001", "UPDATE orders SET email = 'someone@example.com' WHERE id = 1002")
	payment := member.firstID("table=payments")
	for _, language := range []string{"en", "zh-CN"} {
		b := openTab(t, api)
		b.visit("/")
		if language != "en" {
			b.click("#language", "中文")
			b.see("h1", "登录")
		}
		b.check("login")
		b.signIn()
		b.tourVerification()
		for _, page := range []struct{ name, path, has string }{
			{"jobs", "/", ".state-unreachable"},
			{"overview", "/jobs/shop", ".pace .chart"},
			{"tables", "/jobs/shop/tables", ".verified .bad"},
			{"activity", "/jobs/shop/activity", ".activity li"},
			{"notifications", "/jobs/shop/notifications", ".state-alert"},
			{"letter", "/jobs/shop/letters/" + payment, ".payload"},
			{"empty", "/jobs/invoices/letters", "#empty .good"},
			{"failure", "/jobs/returns/letters", "#failure"},
			{"queue", "/jobs/shop/letters", ".cause"},
		} {
			b.visit(page.path)
			b.see(page.has, "")
			b.check(page.name)
		}
		b.tourActions()
		b.tourPause()
	}
}

func (b *tab) tourVerification() {
	b.visit("/jobs/shop/tables")
	b.click("#verify-all", "")
	b.click("#repair summary", "")
	b.check("verification")
	b.findRow("id=1002")
	b.see(".now", "someone@example.com")
	b.check("trace")
}

func (b *tab) tourActions() {
	b.visit("/jobs/shop/letters?code=CHECK_FAILED")
	b.click("#tick-page", "")
	b.click(".row summary", "")
	b.see(".row .payload", "neighbour")
	b.check("row")
	b.click("[data-do=edit]", "")
	b.click("dialog[open] [data-do=dry-run]", "")
	b.see("dialog[open] .report.warn", "")
	b.check("edit")
	b.click("dialog[open] [data-do=close-dialog]", "")
	for _, action := range []string{"ignore", "export"} {
		b.click("#"+action, "")
		b.check(action)
		b.click("dialog[open] [data-do=close-dialog]", "")
	}
	b.click("#replay", "")
	b.check("replay")
	b.fill("#replay-dialog [name=rate]", "0.01")
	b.confirm()
	b.see("#tray [data-running]", "")
	b.check("progress")
	b.click("#tray [data-do=cancel-task]", "")
	b.see("#tray .report:not([data-running])", "")
}

func (b *tab) tourPause() {
	b.visit("/jobs/shop")
	for _, action := range []string{"pause", "resume"} {
		b.click("[data-do="+action+"]", "")
		b.check(action)
		b.confirm()
	}
	b.see("[data-do=pause]", "")
}
