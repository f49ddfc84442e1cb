package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/e2e/oracle"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

var (
	firstSeed = flag.Uint64("seed", 0, "how far on the seeds of the tests of commands and of SQL start")
	seedCount = flag.Int("seeds", 0, "how many seeds those tests run, if not their usual number")
)

// Random commands run on random projects, beside a second writer. Each is held, or undone
// exactly, or reported with just what is left. The oracle is the judge.
func TestCommandsAgainstTheOracle(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "sqlite3")
	for _, kind := range []struct {
		name      string
		sequences int
		prepare   func(*world) *world
		isWatched bool
	}{
		{"plain", size(12, 2000), func(w *world) *world { return w }, false},
		{"ordinary user", size(4, 120), (*world).asOrdinaryUser, false},
		{"ignoring case", size(3, 120), (*world).ignoringCase, false},
		{"reftable", size(3, 120), (*world).withReftable, false},
		{"watched", size(6, 1000), func(w *world) *world { return w }, true},
		{"watched as an ordinary user", size(4, 300), (*world).asOrdinaryUser, true},
	} {
		counts := &outcomes{byName: map[string]int{}}
		t.Run(kind.name, func(t *testing.T) {
			for i := range uint64(cmp.Or(*seedCount, kind.sequences)) {
				t.Run(fmt.Sprint(*firstSeed+i), func(t *testing.T) {
					a := kind.prepare(newWorld(t).quick()).agent(unasked)
					if kind.isWatched {
						a.watched()
					}
					newTrial(a, *firstSeed+i, counts).play()
				})
			}
		})
		t.Log(kind.name, counts.byName)
	}
}

type outcomes struct {
	mu     sync.Mutex
	byName map[string]int
}

func (o *outcomes) count(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byName[name]++
}

// A trial is one sequence of commands, and its undo.
type trial struct {
	*agent
	r        *rand.Rand
	project  untidyProject
	look     func() oracle.State
	app      *application
	outcomes *outcomes

	story string
	steps map[int64]trialStep
	// marks are the texts that the second writer has left somewhere, and theirs the facts that it has changed.
	marks  []string
	theirs map[oracle.Fact]bool
}

type trialStep struct {
	before oracle.State
	// changed are the facts that the command itself has changed.
	changed []oracle.Fact
}

func newTrial(a *agent, seed uint64, counts *outcomes) *trial {
	t := &trial{agent: a, r: rand.New(rand.NewPCG(seed, 5)), outcomes: counts, steps: map[int64]trialStep{}, theirs: map[oracle.Fact]bool{}}
	t.project = drawProject(t.r)
	if a.standIn != "" {
		t.project = append(t.project, homeFolder)
	}
	t.story = t.project.String() + "\n"
	t.sh(t.project.script() + "touch ../job")
	if t.project.has("database") {
		t.app = t.openDatabase("dev.db")
		t.app.ask("INSERT INTO t VALUES ('only in the log')")
	}
	t.look = t.oracle()
	return t
}

func (t *trial) fail(format string, args ...any) {
	t.Helper()
	t.Fatalf("%s\n%s", fmt.Sprintf(format, args...), t.story)
}

func (t *trial) play() {
	hasSecondWriter := t.r.IntN(3) == 0
	for i := range 1 + t.r.IntN(4) {
		t.runCommand(fmt.Sprint("new", i), hasSecondWriter && t.r.IntN(3) == 0)
		if hasSecondWriter && t.r.IntN(2) == 0 {
			t.secondWriter(t.editOfAnother())
		}
	}
	steps := t.list("log")
	slices.SortFunc(steps, func(a, b gjson.Result) int { return int(b.Get("id").Int() - a.Get("id").Int()) })
	if t.r.IntN(3) == 0 && len(steps) > 1 {
		t.undo(steps)
	} else {
		for len(steps) > 0 { // the steps of one call are undone together
			ofCall := slices.DeleteFunc(slices.Clone(steps), func(row gjson.Result) bool { return row.Get("call").Str != steps[0].Get("call").Str })
			t.undo(ofCall)
			steps = steps[len(ofCall):]
		}
	}
	end := t.look()
	for _, mark := range t.marks {
		if !end.Mentions(mark) {
			t.fail("the second writer's %q is lost", mark)
		}
	}
}

func (t *trial) runCommand(name string, hasCompany bool) {
	command, isOrdinary := t.project.drawCommand(t.r, name)
	// A script can do the same unseen. Unless it is watched, it has to stay in the project.
	if t.standIn != "" && t.r.IntN(2) == 0 || !regexp.MustCompile(`\.\./|shared/`).MatchString(command) && t.r.IntN(4) == 0 {
		t.write("../job", command)
		t.story += "task.sh will run: " + command + "\n"
		command = "./task.sh"
	}
	call, before := t.shellCall(command), t.look()
	t.story += "$ " + command + "\n"
	if answer := t.event("PreToolUse", call); answer != "" {
		t.story += "  held\n"
		t.outcomes.count("held")
		// An earlier command may have turned the project into one where anything is risky.
		if isOrdinary && len(t.steps) == 0 {
			t.fail("an ordinary command was held: %s", answer)
		} else if isOrdinary {
			t.outcomes.count("held, though ordinary")
		}
		return
	}
	t.story += t.inShell(command)
	if !hasCompany {
		t.end(call)
	}
	after := t.look()
	step := trialStep{before, oracle.Differences(before, after)}
	// What the agent itself destroys is for its undo to bring back, or to name.
	t.marks = slices.DeleteFunc(t.marks, func(mark string) bool { return !after.Mentions(mark) })
	if hasCompany {
		t.writeMeanwhile()
		t.end(call)
	}
	t.steps[t.newestStep(step)] = step
}

// newestStep returns the id of the step that a command has just made, or 0 if it has rightly made none.
func (t *trial) newestStep(step trialStep) (id int64) {
	for _, row := range t.list("log") {
		id = max(id, row.Get("id").Int())
	}
	if _, isKnown := t.steps[id]; !isKnown && id > 0 {
		return id
	}
	if len(step.changed) > 0 {
		t.fail("a write has slipped: %v", step.changed)
	}
	return 0
}

// writeMeanwhile has the second writer work while a command runs.
func (t *trial) writeMeanwhile() {
	t.story += "while that runs, "
	if t.project.has("sibling work tree") && t.r.IntN(3) > 0 {
		t.secondWriter("cd ../sibling && echo MARK > MARK && git add MARK && " + pick(t.r, "git commit -qm MARK", "git stash push -qm MARK"))
		return
	}
	t.secondWriter("echo MARK > MARK.txt")
	if t.standIn == "" {
		time.Sleep(longEnoughToSave) // during a shorter command, a save counts as the command's
	}
}

func (t *trial) editOfAnother() string {
	if t.standIn != "" && t.r.IntN(3) == 0 {
		return pick(t.r, "echo MARK >> ~/.bashrc", "echo MARK > ~/papers/MARK", "cd ~/other && echo MARK > MARK && git add MARK && git commit -qm MARK MARK")
	}
	if t.app != nil && t.r.IntN(3) == 0 {
		return "INSERT INTO t VALUES ('MARK')"
	}
	return pick(t.r, "echo MARK >> src/main.txt", "echo MARK >> .env", "echo MARK > docs/MARK", "echo MARK > new0/MARK", "git branch MARK && git config other.MARK MARK",
		"echo MARK > MARK && git add MARK && git commit -qm MARK MARK")
}

func (t *trial) secondWriter(command string) {
	mark := fmt.Sprint("theirs", len(t.story))
	command = strings.ReplaceAll(command, "MARK", mark)
	t.story += "another: " + command + "\n"
	before := t.look()
	if strings.HasPrefix(command, "INSERT") {
		t.app.ask(command)
	} else {
		t.sh(command)
	}
	after := t.look()
	for _, fact := range oracle.Differences(before, after) {
		t.theirs[fact] = true
	}
	if after.Mentions(mark) {
		t.marks = append(t.marks, mark)
	}
}

// undo takes back some steps at once, and judges the result. They come newest first.
func (t *trial) undo(logged []gjson.Result) {
	args := []string{"undo", "--merge=false", "--json", "--step", strings.ReplaceAll(column(logged, "id"), " ", ",")}
	found := t.look()
	preview, _ := t.try("", append(args, "--dry-run")...)
	if changed := oracle.Differences(found, t.look()); changed != nil {
		t.fail("the preview has changed %v", changed)
	}
	out, _ := t.try("", append(args, "--yes")...)
	left, results := t.look(), rows(out)
	for _, result := range results {
		t.story += fmt.Sprintf("undo #%s: %s (%s)\n", result.Get("id"), result.Get("status"), result.Get("detail"))
	}
	t.compareWithPreview(results, rows(preview))

	want := oracle.State{}
	for _, row := range logged { // the oldest step has the last word
		step := t.steps[row.Get("id").Int()]
		for _, fact := range step.changed {
			want[fact] = step.before[fact]
		}
	}
	t.judge(results, want, found, left)
}

// tally is the part of a result that its preview cannot have yet.
var tally = regexp.MustCompile(`^[^;]* put back from (the snapshot|copies)(; |$)`)

func (t *trial) compareWithPreview(results, forecasts []gjson.Result) {
	for _, result := range results {
		at := slices.IndexFunc(forecasts, func(f gjson.Result) bool { return f.Get("id").Int() == result.Get("id").Int() })
		if at < 0 {
			t.fail("the preview lacks step %s", result.Get("id"))
		}
		would, remark := forecasts[at].Get("would").Str, forecasts[at].Get("detail").Str
		if would != result.Get("status").Str || !strings.Contains(remark, tally.ReplaceAllString(result.Get("detail").Str, "")) {
			t.fail("of step %s, the preview said %s (%s)", result.Get("id"), would, remark)
		}
	}
}

// judge compares what an undo has left with what it says. want has the facts that its steps had changed, as they were before.
func (t *trial) judge(results []gjson.Result, want, found, left oracle.State) {
	var collateral, stillChanged []oracle.Fact
	for _, fact := range oracle.Differences(found, left) {
		if _, isOwn := want[fact]; !isOwn && fact.Aspect != oracle.Names {
			collateral = append(collateral, fact)
		}
	}
	if collateral != nil {
		t.fail("the undo changed what its steps had not:\n%s", oracle.Describe(collateral, found, left))
	}
	words, statuses := "", column(results, "status")
	for _, result := range results {
		words += tally.ReplaceAllString(result.Get("detail").Str, "") + "; "
	}
	words = strings.NewReplacer(path.Dir(t.dir)+"/", "../", "~/", "../").Replace(words)
	for _, fact := range oracle.Differences(want, left) {
		if _, isOwn := want[fact]; isOwn && !isNamedAsRemade(fact, words) {
			stillChanged = append(stillChanged, fact)
		}
	}
	saysUndone := !regexp.MustCompile(`partial|conflict|no_compensation`).MatchString(statuses)
	unnamed := slices.DeleteFunc(slices.Clone(stillChanged), func(fact oracle.Fact) bool { return isNamed(fact, words, want, found) })
	switch {
	case strings.Contains(statuses, "compensation_failed"):
		t.fail("the undo failed")
	case saysUndone && stillChanged != nil:
		t.fail("a false \"undone\":\n%s", oracle.Describe(stillChanged, want, left))
	case len(unnamed) > 0:
		t.fail("this is left, and is not named:\n%s", oracle.Describe(unnamed, want, left))
	// If a script has destroyed the repository, what an earlier step added there has gone with it.
	case !saysUndone && stillChanged == nil && !regexp.MustCompile(`may be yours|repository could not be read`).MatchString(words):
		t.fail("all is back, and the undo says otherwise")
	}
	if len(results) == 1 {
		t.checkNothingElseIsNamed(words, want, stillChanged)
	}
	for _, result := range results {
		t.outcomes.count(t.outcomeOf(result, stillChanged == nil))
	}
}

func (t *trial) checkNothingElseIsNamed(words string, changed oracle.State, stillChanged []oracle.Fact) {
	for _, named := range pathsIn(regexp.MustCompile(`the staged \S+`).ReplaceAllString(words, "")) {
		_, wasChanged := changed[oracle.Fact{Path: named}]
		isLeft := slices.ContainsFunc(stillChanged, func(fact oracle.Fact) bool { return strings.HasPrefix(fact.Path+"/", named+"/") })
		if wasChanged && !isLeft && !isNamedAsRemade(oracle.Fact{Path: named}, words) {
			t.fail("%s is back, and the undo names it", named)
		}
	}
}

// pathsIn returns each of the words of an undo as the oracle would name it, if it were a path.
func pathsIn(words string) (paths []string) {
	for _, word := range regexp.MustCompile(`[^ ,;]+( é)?`).FindAllString(words, -1) {
		paths = append(paths, path.Join("project", word))
	}
	return paths
}

func (t *trial) outcomeOf(result gjson.Result, isAllBack bool) string {
	switch step := t.steps[result.Get("id").Int()]; {
	case len(step.changed) == 0:
		return "changed nothing"
	case isAllBack || result.Get("status").Str == "compensated":
		return "undone exactly"
	case len(t.theirs) > 0:
		return "left in part, beside a second writer"
	}
	t.Log("left in part:", result.Get("detail").Str)
	return "left in part"
}

// isNamedAsRemade is for dependency and build folders, which have to be named and do not count against an undo.
func isNamedAsRemade(fact oracle.Fact, words string) bool {
	folder := regexp.MustCompile(`^project/(.*node_modules|build)\b`).FindStringSubmatch(fact.Path)
	return folder != nil && regexp.MustCompile(folder[1]+` \(a dependency or build folder|nor within [^;]*`+folder[1]).MatchString(words)
}

// isNamed reports whether the words of an undo lead a reader to a fact.
func isNamed(fact oracle.Fact, words string, states ...oracle.State) bool {
	isOfGit := fact.Aspect != "" && fact.Aspect != oracle.Names || strings.Contains(fact.Path, "/.git")
	if regexp.MustCompile(`and \d+ more`).MatchString(words) || isOfGit && regexp.MustCompile(`git|HEAD|refs/|the (branch|tag|staged|stash)`).MatchString(words) {
		return true
	}
	paths := []string{fact.Path}
	for _, state := range states { // any name of a file will do
		paths = append(paths, strings.Fields(state[oracle.Fact{Path: fact.Path, Aspect: oracle.Names}])...)
	}
	for _, named := range pathsIn(words) {
		if slices.ContainsFunc(paths, func(at string) bool { return strings.HasPrefix(at+"/", named+"/") || strings.HasPrefix(named, at+"/") }) {
			return true
		}
	}
	return false
}
