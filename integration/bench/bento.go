package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func (s *stage) runBento(ctx context.Context, d *database, t *topic) (measurement, error) {
	folder, err := s.configurePeer(d, t, "bento")
	if err != nil {
		return measurement{}, err
	}
	binary, err := buildBento(ctx, folder)
	if err != nil {
		return measurement{}, err
	}
	command := exec.CommandContext(ctx, binary, "--config", "bento.yaml")
	command.Dir = folder
	return runPeer(ctx, d, t, command)
}

// buildBento builds it once for all its runs, as a module of its own, so that Spillway gets none of its dependencies.
func buildBento(ctx context.Context, folder string) (string, error) {
	binary := filepath.Join(filepath.Dir(folder), "bento")
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	for _, file := range []string{"go.mod.txt", "main.go.txt"} {
		path := filepath.Join(folder, file)
		if err := os.Rename(path, strings.TrimSuffix(path, ".txt")); err != nil {
			return "", err
		}
	}
	build := exec.CommandContext(ctx, "go", "build", "-mod=mod", "-o", binary, ".")
	build.Dir = folder
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build Bento, or leave it out with -only: %w\n%s", err, output)
	}
	return binary, nil
}
