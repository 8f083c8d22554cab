// Package deploy checks the files in configs/deploy, and the alert rules, with the tools that will read them.
package deploy
