package e2e

import (
	"strings"
	"testing"
)

func TestTheCardShowsEveryChangedLine(t *testing.T) {
	w := newWorld(t)
	const mention = `HEADER = '-----BEGIN PRIVATE KEY-----'\n`
	w.write("settings.py", strings.ReplaceAll(mention+`AUTH_REQUIRED = True\nDB_PASSWORD = 'pear63'\n`, `\n`, "\n"))
	c := w.start(w.filesystem("--label files")...).hello("2025-11-25", `{"elicitation":{}}`)
	id := c.begin("write_file", `{"path":"settings.py","content":"`+mention+`AUTH_REQUIRED = False\nDB_PASSWORD = 'plum41'\n# tidied\n"}`)
	form := c.receive("elicitation/create").Get("params.message").Str
	firstLine, _, _ := strings.Cut(form, "\n")
	contains(t, firstLine, "Can be undone", "write_file on files", "settings.py")
	for _, card := range []string{form, w.run("approvals")} {
		contains(t, card, "-AUTH_REQUIRED = True", "+AUTH_REQUIRED = False", "+DB_PASSWORD = '[redacted]'", "+# tidied", "!pear63", "!plum41")
	}
	w.run("approve", w.heldID(), "--yes")
	c.await(id)
	c.close()
	contains(t, w.auditLog(), `"path":"settings.py","content":{"bytes":`, "!AUTH_REQUIRED")
	contains(t, w.run("saga", "show"), "+AUTH_REQUIRED = False", " bytes)", "!plum41")
}

func TestOrdinarySecretsStayOutOfTheLogAndTheCard(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--hold 0", "--key", "plumtree41")...)
	c.call("put", `{"key":"a","run":"redis-cli -a plumtree41 save","env":"DB_PASSWORD='Pa$$word1'","go":"password := \"figleaf52\"",`+
		`"db":"app:pear63@tcp(db:3306)/app","xml":"<password>figleaf52</password>","hex":"`+strings.Repeat("ab:cd:", 20_000)+`"}`)
	shown := w.run("approvals", w.heldID())
	c.close()
	contains(t, shown+w.auditLog()+c.stderr.String(), "!plumtree41", "!word1", "!figleaf52", "!pear63", "redis-cli -a [redacted] save")
}
