// Package console tests the web console in Chromium, and its API against the OpenAPI description.
package console
