package console

import (
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/config"
)

// contentPolicy lets a page load nothing but the console's own files, and run no script that is written in it.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func setProtectiveHeaders(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}

// originCheck keeps other web sites from using a visitor's browser to reach the console.
type originCheck struct {
	names []string
	// anyIP is set beyond loopback, where a forwarded port has an address that the process cannot know.
	anyIP bool
}

func newOriginCheck(settings config.HTTP) originCheck {
	o := originCheck{names: append([]string{"localhost"}, settings.Hosts...), anyIP: !settings.Listen.IsLoopback()}
	if host := settings.Listen.Host(); host != "" {
		o.names = append(o.names, host)
	}
	if machine, err := os.Hostname(); err == nil && o.anyIP {
		o.names = append(o.names, strings.ToLower(machine))
	}
	return o
}

func (o originCheck) check(r *http.Request) error {
	if !o.isOwnName((&url.URL{Host: r.Host}).Hostname()) {
		return failf(http.StatusForbidden,
			"The console does not go by the name in this request's Host header. If it should, add the name to env.http.hosts.")
	}
	if isFromElsewhere(r) {
		return failf(http.StatusForbidden, "The console takes no requests from other web sites.")
	}
	return nil
}

// isOwnName reports whether a Host header names this console. Refusing other names defeats DNS rebinding, in which a
// stranger's name is made to resolve to our address.
func (o originCheck) isOwnName(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return o.anyIP || ip.IsLoopback()
	}
	return slices.Contains(o.names, strings.ToLower(strings.TrimSuffix(host, ".")))
}

func isFromElsewhere(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		if from, err := url.Parse(origin); err != nil || !strings.EqualFold(from.Host, r.Host) {
			return true
		}
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	default:
		return !followsLink(r)
	}
}

// followsLink reports whether a person is opening a page, as from an alert. The site with the link cannot read it.
func followsLink(r *http.Request) bool {
	return r.Method == http.MethodGet && !isAPI(r) && r.Header.Get("Sec-Fetch-Mode") == "navigate" &&
		r.Header.Get("Sec-Fetch-Dest") == "document"
}
