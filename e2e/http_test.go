package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// listen starts a guard that serves HTTP, and returns its address without a path.
func (w *world) listen(args ...string) string {
	c, address := w.start(append([]string{"--listen", "127.0.0.1:0"}, args...)...), ""
	eventually(w, "the guard to listen", func() bool {
		address = regexp.MustCompile(`http://127.0.0.1:\d+`).FindString(c.stderr.String())
		return address != ""
	})
	return address
}

// fetch returns "status body". Headers come as name, value.
func fetch(method, address, body string, headers ...string) (string, http.Header) {
	req := must(http.NewRequest(method, address, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	resp := must(http.DefaultClient.Do(req))
	defer func() { check(resp.Body.Close()) }()
	return fmt.Sprint(resp.StatusCode, " ", string(must(io.ReadAll(resp.Body)))), resp.Header
}

func status(method, address, body string, headers ...string) string {
	out, _ := fetch(method, address, body, headers...)
	return out[:3]
}

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`

func TestListenKeepsStrangersOut(t *testing.T) {
	w := newWorld(t)
	contains(t, w.exits(2, append([]string{"guard", "--listen", "0.0.0.0:0"}, w.probe("")...)...), "bearer token")
	base := w.listen(w.probe("--listen-token s3cret --max-sessions 1 --max-line-bytes 2000 --session-idle 2s")...)
	const auth, token = "Authorization", "Bearer s3cret"
	equal(t, status("POST", base+"/mcp", initialize, auth, "Bearer wrong"), "401")
	equal(t, status("POST", base+"/mcp", initialize, auth, token, "Host", "evil.example"), "403")
	equal(t, status("POST", base+"/mcp", initialize, auth, token, "Origin", "http://evil.example"), "403")
	equal(t, status("POST", base+"/mcp", strings.Repeat(" ", 3000), auth, token), "413")
	equal(t, status("POST", base+"/mcp", initialize, auth, token, "Mcp-Session-Id", "made-up"), "404")
	equal(t, status("GET", base+"/metrics", ""), "401")
	equal(t, status("POST", base+"/mcp", initialize, auth, token), "200")
	equal(t, status("POST", base+"/mcp", initialize, auth, token), "503")
	eventually(t, "the idle session to end", func() bool { return status("POST", base+"/mcp", initialize, auth, token) == "200" })
}

func TestClientsShareNoSagaOrApproval(t *testing.T) {
	w := newWorld(t)
	w.config(`rules: [{when: 'tool != "wipe"', action: allow}]`)
	base := w.listen(w.probe("--saga --hold 0")...)
	callLine := func(tool, arguments, meta string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call",` + "\r\n" + `"params":{"name":"` + tool + `","arguments":` + arguments + meta + `}}`
	}
	session := func() func(tool, arguments string) string {
		_, headers := fetch("POST", base+"/mcp", initialize)
		return func(tool, arguments string) string {
			out, _ := fetch("POST", base+"/mcp", callLine(tool, arguments, ""), "Mcp-Session-Id", headers.Get("Mcp-Session-Id"))
			return out
		}
	}
	ann, bob := session(), session()
	ann("put", `{"key":"ann"}`)
	bob("put", `{"key":"bob"}`)
	contains(t, bob("put", failing), "1 step undone")
	ann("wipe", "{}")
	w.run("approve", w.heldID(), "--yes")
	contains(t, bob("wipe", "{}"), "waiting for approval")

	stateless := func(name, tool, arguments, saga string) string {
		out, _ := fetch("POST", base+"/mcp", callLine(tool, arguments, `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`+saga+`}`),
			"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", name)
		return out
	}
	const named = `,"dev.chronoguard/saga":"s"`
	contains(t, stateless("echo", "wipe", "{}", ""), "400", "-32020")
	contains(t, stateless("put", "put", `{"key":"alone"}`, ""), `"id":1}`)
	stateless("put", "put", `{"key":"named"}`, named)
	stateless("put", "put", failing, "")
	stateless("put", "put", failing, named)
	equal(t, w.ran(), "put:ann put:bob put:x unput:bob put:alone put:named put:x put:x unput:named")
	metrics, _ := fetch("GET", base+"/metrics", "")
	contains(t, metrics, `chronoguard_calls_total{class="mutating",outcome="done"} 4`, "chronoguard_call_duration_seconds_bucket")
}

func TestAClientThatStopsReadingHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	base, web := w.listen(w.probe("")...), &http.Client{Timeout: 25 * time.Second}
	post := func(method string) *http.Response {
		req := must(http.NewRequest(http.MethodPost, base+"/mcp", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"`+method+
			`","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)))
		req.Header = http.Header{"Content-Type": {"application/json"}, "Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {method}}
		return must(web.Do(req))
	}
	stalled := post("flood")
	other := post("tools/list")
	contains(t, string(must(io.ReadAll(other.Body))), `"echo"`)
	equal(t, must(io.Copy(io.Discard, stalled.Body)) > 32<<20, true)
	check(errors.Join(stalled.Body.Close(), other.Body.Close()))
}

func TestRemoteServer(t *testing.T) {
	w := newWorld(t)
	// The remote server is a guard in front of the probe, behind a proxy that can lose things.
	inner := anotherWorld(t).listen(w.probe("--mode log --listen-token s3cret")...)
	var forget, redirect atomic.Bool
	var leaked atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { leaked.Add(1) }))
	t.Cleanup(elsewhere.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, session := string(must(io.ReadAll(r.Body))), r.Header.Get("Mcp-Session-Id")
		switch {
		case r.Method == http.MethodGet:
			rw.WriteHeader(http.StatusMethodNotAllowed)
			return
		case redirect.Load():
			http.Redirect(rw, r, elsewhere.URL, http.StatusTemporaryRedirect)
			return
		case forget.Swap(false):
			fetch(http.MethodDelete, inner+"/mcp", "", "Mcp-Session-Id", session, "Authorization", r.Header.Get("Authorization"))
		}
		out, headers := fetch(r.Method, inner+"/mcp", body, "Mcp-Session-Id", session, "Authorization", r.Header.Get("Authorization"))
		if strings.Contains(body, `"put","arguments":{"key":"not-found`) { // the session is fine, and the call has run
			out = "404 " + out[4:]
		} else if strings.Contains(body, "lost") {
			panic(http.ErrAbortHandler)
		}
		rw.Header().Set("Mcp-Session-Id", headers.Get("Mcp-Session-Id"))
		rw.WriteHeader(int(gjson.Parse(out[:3]).Int()))
		must(io.WriteString(rw, out[4:]))
	}))
	t.Cleanup(proxy.Close)

	contains(t, w.exits(1, "inspect", "--http", proxy.URL), "401", "chronoguard login")
	w.env = append(w.env, "API_TOKEN=s3cret")
	remote := []string{"--http", proxy.URL, "--header", "Authorization: Bearer ${API_TOKEN}"}
	w.run(append([]string{"pin", "remote.lock"}, remote...)...)
	c := w.guard(append([]string{"--mode", "log"}, remote...)...)
	c.put("a")
	forget.Store(true)
	c.put("b", "not-found-1")
	contains(t, c.call("put", `{"key":"lost"}`).text(), "outcome is unknown")
	redirect.Store(true)
	contains(t, c.call("put", `{"key":"c"}`).text(), "credentials do not follow")
	redirect.Store(false)
	c.close()
	equal(t, w.statuses(), "done done done unknown failed")
	w.exits(1, "undo", "--yes")
	equal(t, w.ran(), "put:a put:b put:not-found-1 put:lost unput:not-found-1 unput:b unput:a")
	equal(t, leaked.Load(), 0)
	contains(t, w.auditLog()+c.stderr.String(), "!s3cret")
}

func TestHealthFailsWithTheServer(t *testing.T) {
	w := newWorld(t)
	address, stop := referenceServer(t, "-stateless=false")
	base := w.listen("--http", address)
	equal(t, status("GET", base+"/healthz", ""), "200")
	stop()
	equal(t, status("GET", base+"/healthz", ""), "503")
}

func TestStalledBodiesShareABoundedRoom(t *testing.T) {
	const largest = 1 << 20
	w := newWorld(t)
	base := w.listen(w.probe(fmt.Sprint("--max-line-bytes ", largest))...)
	answers := make(chan string, 8)
	for range cap(answers) {
		conn := must(net.Dial("tcp", strings.TrimPrefix(base, "http://")))
		t.Cleanup(func() { _ = conn.Close() })
		go func() {
			_, _ = fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
				largest, strings.Repeat(" ", largest-1))
			line, _ := bufio.NewReader(conn).ReadString('\n')
			answers <- line
		}()
	}
	for range cap(answers) - 2 {
		contains(t, <-answers, "503")
	}
	equal(t, status("POST", base+"/mcp", initialize), "200")
}

func referenceServer(t testing.TB, stateless string) (address string, stop func()) {
	port := testenv.Port(t)
	address = fmt.Sprint("127.0.0.1:", port)
	return "http://" + address + "/mcp", testenv.Daemon(t, port, exec.Command(filepath.Join(binDir, "everything-server"), "-http", address, stateless))
}

func TestConformance(t *testing.T) {
	for revision, stateless := range map[string]string{"2025-11-25": "-stateless=false", "2026-07-28": "-stateless"} {
		t.Run(revision, func(t *testing.T) {
			w := newWorld(t)
			needsNode22(t)
			score := func(address string) string {
				suite := append(npm(t, "conformance"), "server", "--url", address, "--requirements", revision)
				cmd := exec.Command(suite[0], suite[1:]...)
				cmd.Dir = w.dir
				out, err := cmd.CombinedOutput()
				_, summary, _ := strings.Cut(string(out), "SUMMARY")
				if err != nil {
					t.Errorf("%s: %v\n%s", address, err, summary)
				}
				return fmt.Sprint(len(regexp.MustCompile(`(?m)^✓`).FindAllString(summary, -1)), " scenarios passed")
			}
			direct, _ := referenceServer(t, stateless)
			want := score(direct)
			fresh, _ := referenceServer(t, stateless)
			for _, server := range [][]string{{"--http", fresh}, {"--", filepath.Join(binDir, "everything-server")}} {
				base := w.listen(append([]string{"--mode", "log"}, server...)...)
				equal(t, score(base+"/mcp"), want)
			}
			t.Log(want)
		})
	}
}
