//go:build unix

// Command bench measures the guard beside a direct connection, a bare relay and
// other proxies, and prints the tables of docs/performance.md. It runs on Linux,
// from the top of the repository.
//
//	go run ./bench [latency] [edits] [held] [footprint] [scale] [agents] [snapshots] [checkpoints] [growth]
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// The benchmark is its own server and its own floor.
var (
	self    = must(os.Executable())
	scratch string
	guard   string
)

func main() {
	roles := map[string]func([]string){"server": serveStdio, "http-server": serveHTTP, "relay": relay, "walk": walk}
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	scratch = must(os.MkdirTemp("", "chronoguard-bench"))
	defer func() { check(os.RemoveAll(scratch)) }()
	guard = filepath.Join(scratch, "chronoguard")
	build := exec.Command("go", "build", "-o", guard, "./cmd/chronoguard")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	ran := false
	for _, part := range []struct {
		name string
		run  func()
	}{
		{"latency", latency}, {"edits", edits}, {"held", held}, {"footprint", footprint},
		{"scale", scale}, {"agents", agents}, {"snapshots", snapshots}, {"checkpoints", checkpoints}, {"growth", growth},
	} {
		if len(os.Args) == 1 || slices.Contains(os.Args, part.name) {
			fmt.Printf("\n## %s\n\n", part.name)
			part.run()
			ran = true
		}
	}
	if !ran {
		log.Print("name any of latency, edits, held, footprint, scale, agents, snapshots, checkpoints and growth")
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func newHome() string { return must(os.MkdirTemp(scratch, "home")) }

// guarded returns the command of a guard that audits and journals, and holds nothing.
func guarded(home string, args ...string) *exec.Cmd {
	return inHome(home, exec.Command(guard, append([]string{"guard", "--mode", "log"}, args...)...))
}

func inHome(home string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(os.Environ(), "CHRONOGUARD_HOME="+home, "MCP_REMOTE_CONFIG_DIR="+home)
	return cmd
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// medians runs each of ways in turn, so that all see the same machine, and
// returns their median times in milliseconds.
func medians(rounds, burst int, ways ...func()) (ms []float64) {
	samples := make([][]time.Duration, len(ways))
	for range rounds {
		for i, way := range ways {
			for range burst {
				samples[i] = append(samples[i], timed(way))
			}
		}
	}
	for _, times := range samples {
		slices.Sort(times)
		ms = append(ms, times[len(times)/2].Seconds()*1000)
	}
	return ms
}
