package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// inPage is an agent in a repository, with the page open on its project.
func inPage(t *testing.T) (*agent, *tab) {
	a := newWorld(t).agent("--mode log")
	a.seed()
	page := a.browse(a.page().String())
	page.shows("Nothing is waiting")
	return a, page
}

func TestGoingBackGivesTheStateThatItNames(t *testing.T) {
	a, page := inPage(t)
	a.bash("echo stays > earlier; echo no > rejected")
	before := a.tree()
	a.bash("rm -rf src")
	a.run("undo", "--step", "1", "--yes")
	a.run("redo", "--yes")
	a.writeTool("later", "goes\n")
	a.run("restore", "rejected", "--yes")
	delete(before, "rejected")

	page.goes("/steps/2")
	page.follows("Go back to before it")
	page.shows("This goes back to just before #2", "in ~/project", "rm -rf src", "Undo 2 steps")
	page.follows("Undo 2 steps")
	page.shows("2 steps undone")
	equal(t, maps.Equal(a.tree(), before), true)
}

func TestAnUndoThatFailedOffersNoRedo(t *testing.T) {
	a, page := inPage(t)
	a.writeTool("unrelated", "x")
	a.run("undo", "--yes")
	a.guard(a.probe("--mode log")...).put("broken")
	page.goes("/undo?step=2")
	page.follows("Undo 1 step")
	page.shows("1 NOT undone")
	page.lacks("Redo")
}

func TestAPreviewNamesItsSubjectAndItsConflictingLines(t *testing.T) {
	a, page := inPage(t)
	a.write("one", "old\n")
	a.write("two", "old\n")
	a.bash("echo agent > one; echo agent > two")
	a.write("two", "my own line\n")
	page.goes("/undo?step=1")
	page.shows("echo agent > one; echo agent > two", "in ~/project", "-my own line", "“Overwrite” replaces it")
	page.lacks("--force")
	page.follows("Undo 1 step in part")
	page.shows("1 PARTLY undone")
	equal(t, a.read("one")+a.read("two"), "old\nmy own line\n")
}

func TestWhatMayBeYoursGoesOnlyIfItIsTicked(t *testing.T) {
	a, page := inPage(t)
	call := a.begin(a.shellCall("touch made"))
	a.sh("touch made; echo mine > notes; echo unwanted > stray")
	a.end(call)
	page.goes("/undo?step=1")
	page.shows("These changes may be yours", "~/project/notes", "~/project/stray")
	page.lacks("--include")
	page.click("[name=include][value$=stray]")
	page.shows("-unwanted")
	page.follows("Undo 1 step in part")
	page.shows("PARTLY undone")
	equal(t, a.sh("ls made notes stray 2> /dev/null"), "notes\n")
}

func TestATurnShowsItsNetChangeAndOneFileIsRestored(t *testing.T) {
	a, page := inPage(t)
	a.write("lib/deep/app.py", "first\n")
	a.prompt("rework the app")
	a.writeTool("lib/deep/app.py", "second\n")
	a.writeTool("lib/deep/app.py", "third\n")
	a.bash("echo kept > lib/deep/new.py; touch passing")
	a.bash("rm passing")
	page.follows("Timeline")
	page.follows("What it changed")
	page.shows("rework the app", "2 files", "lib/deep/", "-first", "+third", "+kept")
	page.lacks("second", "passing")

	page.follows("History")
	page.shows("History of ~/project/lib/deep/app.py", "-first", "+second", "-second", "+third")
	page.follows("Restore it to before this")
	page.shows("just before #2", "+second")
	page.click("[name=shown]")
	page.shows("Restored.")
	equal(t, a.read("lib/deep/app.py")+a.read("lib/deep/new.py"), "second\nkept\n")
	page.follows("Undo this restore")
	page.follows("Undo 1 step")
	page.shows("1 step undone")
	equal(t, a.read("lib/deep/app.py"), "third\n")
}

func TestACallShowsItsFilesOutsidePathsAndRowsTogether(t *testing.T) {
	w := newWorld(t)
	b := w.backendOn(databaseServers["PostgreSQL"](t))
	b.stock()
	b.flags = strings.Fields("--mode log --database auto")
	before := b.dump()
	w.write("settings", "old\n")
	const command = "./tidy > tidy.log; echo new > ~/settings"
	call := b.begin(b.shellCall(command))
	b.sh("echo done > tidy.log; echo new > ~/settings")
	b.do("DELETE FROM users WHERE id = 2")
	b.end(call)

	page := b.browse(b.page().String())
	page.follows("Timeline")
	page.click(".step summary")
	page.shows("tidy.log", "Outside", "~/settings", "Database", "bob@example.com")
	equal(t, page.eval(`document.querySelectorAll(".step").length`), "1")
	page.follows("Undo this step")
	page.shows("bob@example.com", "+old")
	equal(t, page.eval(`document.querySelectorAll(".forecast").length`), "1")
	page.click("[name=shown]")
	page.shows("steps undone")
	equal(t, b.dump()+w.read("settings"), before+"old\n")
	equal(t, column(b.list("audit", "report"), "status"), "compensated")
}

func TestTicksOutlastPagingAndTheTallyOfALongUndoIsInSight(t *testing.T) {
	w := newWorld(t).quick()
	c := w.guard(w.probe("--mode log")...)
	for i := range 174 {
		c.put(fmt.Sprint("key", i))
	}
	page := w.browse(w.page().String())
	page.follows("Timeline")
	page.click("#choose-174")
	page.follows("Older steps")
	page.click("#choose-100")
	page.follows("Preview the undo of 2 ticked steps")
	page.shows("Undo 2 steps", "key173", "key99")
	page.eval("history.back()")
	page.waitFor(element("#choose-100") + "?.checked")
	page.tabsTo("#open-70")
	page.follows("Untick all")
	page.lacks("ticked")

	page.goes("/undo?from=1")
	page.waitFor("scrollY === 0 && " + reaches(element("[name=shown]")))
	page.follows("Undo 174 steps")
	page.shows("174 steps undone")
	page.waitFor(reaches(element("#ended")) + " && " + reaches(element("#take-back")))
}

func TestASecretInAFilesNameIsMaskedInATurn(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	token := "ghp_" + strings.Repeat("a1B2", 9)
	a.bash(`printf '\377' > ` + token)
	_, body := askPage(a.page(), "GET", "/turns/"+a.list("log")[0].Get("saga").Str, "")
	contains(t, body, "1 file", "Binary files", "!"+token)
}
