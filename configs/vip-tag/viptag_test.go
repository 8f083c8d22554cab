package main

import (
	"testing"

	"github.com/spillway/spillway/transforms/transformtest"
)

func TestExamples(t *testing.T) { transformtest.Examples(t, vipTagSpec) }
