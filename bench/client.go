//go:build unix

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// A client makes one request at a time.
type client struct {
	exchange func(line string, answered bool) []byte
	close    func()
	pid      int
	lastID   int
}

func (c *client) request(method, params string) []byte {
	c.lastID++
	reply := c.exchange(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.lastID, method, params), true)
	if head := reply[:min(len(reply), 300)]; !bytes.Contains(head, []byte(`"result"`)) || bytes.Contains(head, []byte(`"isError":true`)) {
		log.Panicf("%s failed: %s", method, head)
	}
	return reply
}

func (c *client) call(tool, arguments string) []byte {
	return c.request("tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

func (c *client) calling(tool string) func() {
	return func() { c.call(tool, `{"path":"/home/me/project/notes.txt"}`) }
}

func (c *client) hello() *client {
	c.request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	c.exchange(`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n", false)
	return c
}

func overStdio(cmd *exec.Cmd) *client {
	in, out := must(cmd.StdinPipe()), bufio.NewReaderSize(must(cmd.StdoutPipe()), 4<<20)
	check(cmd.Start())
	c := &client{pid: cmd.Process.Pid, close: func() { _, _ = in.Close(), cmd.Wait() }}
	c.exchange = func(line string, answered bool) []byte {
		if must(io.WriteString(in, line)); answered {
			return must(out.ReadSlice('\n'))
		}
		return nil
	}
	return c.hello()
}

// listening starts the command that start makes for a free port, and waits for that port.
func listening(start func(port string) *exec.Cmd) (url string, stop func()) {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	check(free.Close())
	cmd := start(strings.TrimPrefix(address, "127.0.0.1:"))
	check(cmd.Start())
	for range 3000 {
		if conn, err := net.Dial("tcp", address); err == nil {
			check(conn.Close())
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return "http://" + address + "/mcp", func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }
}

func overHTTP(url string, stop func()) *client {
	web, session, body := &http.Client{Transport: &http.Transport{ReadBufferSize: 64 << 10}}, "", &bytes.Buffer{}
	c := &client{close: stop}
	c.exchange = func(line string, _ bool) []byte {
		req := must(http.NewRequest(http.MethodPost, url, strings.NewReader(line)))
		req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if session != "" {
			req.Header.Set("Mcp-Session-Id", session)
		}
		resp := must(web.Do(req))
		defer func() { check(resp.Body.Close()) }()
		if session == "" {
			session = resp.Header.Get("Mcp-Session-Id")
		}
		body.Reset()
		must(body.ReadFrom(resp.Body))
		return body.Bytes()
	}
	return c.hello()
}
