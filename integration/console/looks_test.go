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

// check fails if the page is wider than a laptop or a phone, and takes its pictures.
func (b *tab) check(name string) {
	b.t.Helper()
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

	b := openTab(t, api)
	b.visit("/")
	b.check("login")
	b.signIn(operatorToken)
	for _, page := range []struct{ name, path, says string }{
		{"jobs", "/", "Unreachable"},
		{"overview", "/jobs/shop", "Running"},
		{"activity", "/jobs/shop/activity", "A test order"},
		{"notifications", "/jobs/shop/notifications", "has reached"},
		{"letter", "/jobs/shop/letters/" + member.firstID("table=payments"), "FOREIGN_KEY · payments"},
		{"empty", "/jobs/invoices/letters", "The queue is empty"},
		{"failure", "/jobs/returns/letters", "spillway check"},
		{"queue", "/jobs/shop/letters", "Causes"},
	} {
		b.visit(page.path)
		b.see("main", page.says)
		b.check(page.name)
	}
	b.visit("/jobs/shop/letters?code=CHECK_FAILED")
	b.click("#tick-page", "")
	b.click(".row summary", "")
	b.see(".row .payload", "neighbour")
	b.check("row")
	b.click("[data-do=edit]", "")
	b.click("dialog[open] [data-do=indent]", "")
	b.click("dialog[open] [data-do=dry-run]", "")
	b.see("dialog[open] .report", "Dry run finished")
	b.check("edit")
	b.click("dialog[open] [data-do=close-dialog]", "")
	b.click("#retry", "")
	b.check("retry")
	b.fill("#retry-dialog [name=rate]", "0.01")
	b.confirm()
	b.see("#tray", "Retry in progress")
	b.check("progress")
}
