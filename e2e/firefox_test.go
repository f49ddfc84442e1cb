package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"
)

// firefox drives a tab by https://www.w3.org/TR/webdriver-bidi/.
type firefox struct {
	socket   *websocket.Conn
	tab      string
	commands int
}

// offlinePreferences keep Firefox from finding any host.
const offlinePreferences = `user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("toolkit.telemetry.enabled", false);
`

func (w *world) browseInFirefox(address string) *tab {
	program, port, profile := testenv.Program(w, "firefox-esr"), testenv.Port(w), w.TempDir()
	check(os.WriteFile(filepath.Join(profile, "user.js"), []byte(offlinePreferences), 0o600))
	cmd := exec.Command(program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", fmt.Sprint(port))
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1")
	testenv.Daemon(w, port, cmd)
	f := new(firefox)
	eventually(w, "Firefox to take commands", func() bool {
		var response *http.Response
		if f.socket, response, _ = websocket.DefaultDialer.Dial(fmt.Sprintf("ws://127.0.0.1:%d/session", port), nil); response != nil {
			check(response.Body.Close())
		}
		return f.socket != nil
	})
	w.Cleanup(func() { // it ends in order, so that no child still writes to the profile when that is removed
		f.send("browser.close", members{})
		check(f.socket.Close())
		_ = cmd.Wait()
	})
	f.send("session.new", members{"capabilities": members{}})
	f.tab = f.send("browsingContext.create", members{"type": "tab"}).Get("context").Str
	f.send("browsingContext.navigate", members{"context": f.tab, "url": address, "wait": "complete"})
	return &tab{w, f}
}

func (f *firefox) send(method string, params members) gjson.Result {
	f.commands++
	check(f.socket.WriteJSON(members{"id": f.commands, "method": method, "params": params}))
	check(f.socket.SetReadDeadline(time.Now().Add(2 * testenv.Patience)))
	_, answer, err := f.socket.ReadMessage()
	check(err)
	if gjson.GetBytes(answer, "type").Str != "success" || gjson.GetBytes(answer, "result.type").Str == "exception" {
		panic(method + ": " + string(answer))
	}
	return gjson.GetBytes(answer, "result")
}

func (f *firefox) eval(expression string) string {
	script := members{"expression": "String(" + expression + ")", "target": members{"context": f.tab}, "awaitPromise": false}
	return f.send("script.evaluate", script).Get("result.value").Str
}

func (f *firefox) perform(device string, actions ...members) {
	f.send("input.performActions", members{"context": f.tab, "actions": []members{{"type": device, "id": device, "actions": actions}}})
}

func (f *firefox) clickAt(x, y float64) {
	f.perform("pointer", members{"type": "pointerMove", "x": int(x), "y": int(y)}, members{"type": "pointerDown", "button": 0}, members{"type": "pointerUp", "button": 0})
}

func (f *firefox) press(keys string) {
	for _, key := range strings.NewReplacer("\r", "\uE007", "\t", "\uE004").Replace(keys) {
		f.perform("key", members{"type": "keyDown", "value": string(key)}, members{"type": "keyUp", "value": string(key)})
	}
}

func (f *firefox) reload() {
	f.send("browsingContext.reload", members{"context": f.tab, "wait": "complete"})
}

func TestThePageWorksInFirefox(t *testing.T) {
	w := newWorld(t)
	a := w.agent("--mode auto")
	a.seed()
	page := a.browseInFirefox(a.page().String())
	page.shows("Nothing is waiting")
	c := a.guard(a.probe("--hold 5m")...)
	call := c.begin("put", `{"key":"a"}`)
	page.click("[value=approve]")
	equal(t, c.await(call).failed(), false)
	page.shows("through web. It ran.")
	call = c.begin("put", `{"key":"b"}`)
	page.types(".card:not(.closed) [name=reason]", "no\r")
	contains(t, c.await(call).text(), "denied")

	before := a.tree()
	a.bash("rm -r src")
	page.reload()
	page.follows("Timeline")
	page.click("#choose-2")
	page.follows("Preview the undo of 1 ticked step")
	page.follows("Undo 1 step")
	page.shows("1 step undone")
	equal(t, maps.Equal(a.tree(), before), true)
	page.follows("Report")
	page.shows("rm -r src", "undo by")
	page.follows("Health")
	page.shows("audit chain")
}
