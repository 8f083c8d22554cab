// Package budgets tests windows, alerts, pausing and the cap on letters, with several real members.
package budgets
