//go:build unix

package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

type path struct {
	name string
	*client
}

func latency() {
	remote, stop := listening(func(port string) *exec.Cmd { return exec.Command(self, "http-server", "127.0.0.1:"+port) })
	defer stop()
	paths := []path{
		{"direct, stdio", overStdio(exec.Command(self, "server"))},
		{"bare line relay (the floor)", overStdio(exec.Command(self, "relay", newHome()))},
		{"**guard**, stdio", overStdio(guarded(newHome(), "--saga", "--", self, "server"))},
		{"**guard** with an empty mailbox", overStdio(guarded(newHome(), "--saga", "--agent", "a", "--", self, "server"))},
		{"direct, HTTP", overHTTP(remote, func() {})},
		{"**guard**, HTTP to stdio", overHTTP(listening(func(port string) *exec.Cmd {
			return guarded(newHome(), "--listen", "127.0.0.1:"+port, "--", self, "server")
		}))},
		{"**guard**, stdio to HTTP", overStdio(guarded(newHome(), "--http", remote))},
	}
	paths = append(paths, peers(remote)...)
	column := func(tool string, rounds, burst int, paths []path) []float64 {
		var ways []func()
		for _, p := range paths {
			ways = append(ways, p.calling(tool))
		}
		medians(rounds/10, burst, ways...) // to warm up
		return medians(rounds, burst, ways...)
	}
	small, large, write := column("get_small", 60, 50, paths), column("get_large", 30, 3, paths), column("put", 50, 20, paths[:3])
	fmt.Println("| path | small read, ms | 1 MiB result, ms | journalled write, ms |\n| --- | ---: | ---: | ---: |")
	for i, p := range paths {
		journalled := ""
		if i > 0 && i < len(write) {
			journalled = fmt.Sprintf("%.2f", write[i])
		}
		fmt.Printf("| %s | %.3f | %.1f | %s |\n", p.name, small[i], large[i], journalled)
		p.close()
	}
}

func peers(remote string) []path {
	dir := must(filepath.Abs("bench/testdata/npm"))
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		log.Print("the other proxies are left out; run `npm ci --ignore-scripts` in bench/testdata/npm")
		return nil
	}
	node := func(name string, args ...string) *exec.Cmd {
		script := filepath.Join(dir, "node_modules", ".bin", name)
		return inHome(newHome(), exec.Command("node", append([]string{"--require", filepath.Join(dir, "loopback.cjs"), script}, args...)...))
	}
	return []path{
		{"supergateway, HTTP to stdio", overHTTP(listening(func(port string) *exec.Cmd {
			cmd := node("supergateway", "--stdio", self+" server", "--outputTransport", "streamableHttp", "--stateful", "--port", port, "--logLevel", "none")
			must(cmd.StdinPipe()) // it ends when its input does
			return cmd
		}))},
		{"mcp-proxy, HTTP to stdio", overHTTP(listening(func(port string) *exec.Cmd { return node("mcp-proxy", "--port", port, "--", self, "server") }))},
		{"mcp-remote, stdio to HTTP", overStdio(node("mcp-remote", remote, "--allow-http", "--transport", "http-only", "--silent"))},
	}
}
