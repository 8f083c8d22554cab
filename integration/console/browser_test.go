//go:build integration

package console_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// tab is a page in a headless Chromium, worked with a real mouse and keyboard. A script's error, or a breach of the
// content policy, fails the test.
type tab struct {
	t         *testing.T
	ctx       context.Context
	root      string
	downloads string
}

func openTab(t *testing.T, c client) *tab {
	t.Helper()
	options := append(
		chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Chromium(t)),
		chromedp.DisableGPU,
		chromedp.StartTimeout(e2e.Patience),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	b := &tab{t: t, root: c.root, downloads: t.TempDir()}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	b.ctx, _ = chromedp.NewContext(allocator)
	messages := chromedp.Console(b.ctx)
	listened := make(chan struct{})
	go func() {
		defer close(listened)
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("in the browser: %s", message)
			}
		}
	}()
	t.Cleanup(func() { stop(); <-listened })
	b.do(chromedp.EmulateViewport(1280, 860))
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.downloads})
	must(t, err)
	return b
}

func run[Result any](b *tab, action chromedp.Action[Result]) (Result, error) {
	ctx, cancel := context.WithTimeout(b.ctx, e2e.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (b *tab) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := run(b, action)
	must(b.t, err)
}

func evaluate[Result any](b *tab, script string) Result {
	b.t.Helper()
	result, err := run(b, chromedp.Evaluate[Result](script))
	must(b.t, err)
	return result
}

func (b *tab) visit(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.root + path))
}

// await waits until a script is true. It may fail meanwhile, as when the page is being replaced.
func (b *tab) await(script string) {
	b.t.Helper()
	for deadline := time.Now().Add(e2e.Patience); ; <-time.After(25 * time.Millisecond) {
		holds, err := run(b, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+script+`)`))
		if holds {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("waited in vain for %s (%v), on this page:\n%s", script, err,
				evaluate[string](b, "document.body.innerText"))
		}
	}
}

// find is a script for the first element on show that matches a selector and has some text.
func find(selector, text string) string {
	return fmt.Sprintf(
		`[...document.querySelectorAll(%q)].find((e) => e.checkVisibility() && !e.disabled && e.textContent.includes(%q))`,
		selector, text)
}

func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.await(find(selector, text))
}

// reach waits until nothing covers the element's middle, and returns that point.
func (b *tab) reach(selector, text string) (x, y float64) {
	b.t.Helper()
	b.await(`((e) => {
		e.scrollIntoView({ block: "center" });
		const box = e.getBoundingClientRect();
		window.middle = [box.x + box.width / 2, box.y + box.height / 2];
		return e.contains(document.elementFromPoint(...middle));
	})(` + find(selector, text) + `)`)
	middle := evaluate[[2]float64](b, "middle")
	return middle[0], middle[1]
}

func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.reach(selector, text)))
}

// holdDown is the first half of a click.
func (b *tab) holdDown(selector string) (release func()) {
	b.t.Helper()
	x, y := b.reach(selector, "")
	send := func(event input.DispatchMouseEventType) {
		b.do(chromedp.MouseEvent(event, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	}
	send(chromedp.MousePressed)
	return func() { send(chromedp.MouseReleased) }
}

// fill replaces what a field holds.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector, "")
	b.await("document.activeElement.select() ?? true")
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	must(b.t, err)
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *tab) confirm() {
	b.t.Helper()
	b.click("dialog[open] [data-confirm]", "")
}

func (b *tab) signIn() {
	b.t.Helper()
	b.fill("#token", operatorToken)
	b.click("#sign-in", "")
	b.see("#sign-out", "")
}

// downloaded waits for the one file with an extension.
func (b *tab) downloaded(extension string) string {
	b.t.Helper()
	var text []byte
	e2e.Eventually(b.t, "a download", func() bool {
		if files, _ := filepath.Glob(filepath.Join(b.downloads, "*"+extension)); len(files) == 1 {
			text, _ = os.ReadFile(files[0])
		}
		return len(text) > 0
	})
	return strings.TrimPrefix(string(text), "\uFEFF")
}
