// Package notify tests notifications with several real members, a local webhook and a local SMTP server.
package notify
