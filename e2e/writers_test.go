package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

// This is the seeded undo test with other writers at work: a person and a second
// guard write between the agent's calls and in the middle of them, and the
// agent's sagas are undone in any order, by hand and after failures.

// A sharedData is one real server's data, as the test sees it from outside.
type sharedData interface {
	reset(r *rand.Rand)
	// contents returns each piece of the data under a name. A name lies within the names that it extends with a slash.
	contents() map[string]string
	// call returns a tool and its arguments. It writes mark, if it writes any text, and mostly works on subject.
	call(r *rand.Rand, subject, mark string) (string, map[string]any)
	// edit writes mark to subject directly, as a person would.
	edit(subject, mark string)
	subjects() []string
}

// An agentStep is what the test knows of one call by the agent.
type agentStep struct {
	mark string
	// The data when the call was made, just before the server acted, and just after.
	atStart, before, after map[string]string
	undone                 bool
}

// changed returns the names of the pieces that the call itself changed.
func (s *agentStep) changed() (names []string) {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s.before)), slices.Collect(maps.Keys(s.after))) {
		if s.before[name] != s.after[name] {
			names = append(names, name)
		}
	}
	return names
}

// A sequence is one seeded story.
type sequence struct {
	*world
	r      *rand.Rand
	data   sharedData
	db     *store.Store
	other  *client
	name   string
	marks  int
	steps  []*agentStep
	story  []string
	theirs int // how many writes others have made
}

func (q *sequence) fail(format string, args ...any) {
	q.Fatalf("%s: %s\n%s\nnow %q", q.name, fmt.Sprintf(format, args...), strings.Join(q.story, "\n"), q.data.contents())
}

func (q *sequence) newMark(who string) string {
	q.marks++
	return fmt.Sprintf("%s-%s-%d.", who, q.name, q.marks)
}

// meddle has the person or the second guard write.
func (q *sequence) meddle(subject string) {
	mark := q.newMark("theirs")
	q.theirs++
	if q.r.IntN(2) == 0 {
		q.story = append(q.story, "  the person writes "+mark+" to "+subject)
		q.data.edit(subject, mark)
		return
	}
	tool, arguments := q.data.call(q.r, subject, mark)
	text := string(must(json.Marshal(arguments)))
	q.story = append(q.story, "  the second guard: "+tool+" "+text)
	q.other.call(tool, text, `,"_meta":{"dev.chronoguard/saga":"theirs-`+q.name+`"}`)
}

// call has the agent make one call in a saga. Unless alone is set, others may write during it.
func (q *sequence) call(agent *client, sagaName string, alone bool) {
	step := &agentStep{mark: q.newMark("agent"), atStart: q.data.contents()}
	subject := pick(q.r, q.data.subjects()...)
	tool, arguments := q.data.call(q.r, subject, step.mark)
	arguments["step"] = step.mark
	text, moment := string(must(json.Marshal(arguments))), pick(q.r, "before", "after")
	q.story = append(q.story, fmt.Sprintf("%s, paused %s: %s %s", sagaName, moment, tool, text))
	q.steps = append(q.steps, step)

	id := agent.begin(tool, text, `,"_meta":{"pause":"`+moment+`","dev.chronoguard/saga":"`+sagaName+`"}`)
	agent.receive("test/paused")
	atPause := q.data.contents()
	if !alone && q.r.IntN(3) == 0 {
		q.meddle(pick(q.r, subject, subject, pick(q.r, q.data.subjects()...)))
	}
	resumed := q.data.contents()
	agent.send(`{"jsonrpc":"2.0","method":"test/resume"}`)
	answer := agent.await(id)
	switch {
	case answer.failed(): // on these servers it has changed nothing, and it may have set off a rollback
		q.story = append(q.story, "  failed: "+answer.text())
		q.checkUndo(resumed)
	case moment == "before":
		step.before, step.after = resumed, q.data.contents()
	default:
		step.before, step.after = step.atStart, atPause
	}
}

// journalled returns the agent's steps by their marks.
func (q *sequence) journalled() map[string]store.Step {
	steps := map[string]store.Step{}
	for _, s := range must(q.db.RecentSagas(q.Context(), 16)) {
		for _, step := range must(q.db.Steps(q.Context(), s.ID)) {
			steps[gjson.Get(step.Arguments, "step").Str] = step
		}
	}
	return steps
}

var theirMarks = regexp.MustCompile(`theirs-\w+-\d+\.`)

// checkUndo compares the data with what it was before an undo.
func (q *sequence) checkUndo(beforeUndo map[string]string) {
	now, journalled := q.data.contents(), q.journalled()
	for _, mark := range theirMarks.FindAllString(fmt.Sprint(beforeUndo), -1) {
		if !strings.Contains(fmt.Sprint(now), mark) {
			q.fail("%s was lost", mark)
		}
	}
	var restoredFurther []string // by earlier steps of this undo
	for _, step := range q.steps {
		if journalled[step.mark].Status != saga.Compensated {
			continue
		}
		if strings.Contains(fmt.Sprint(now), step.mark) {
			q.fail("%s is called compensated, and its text is still there", step.mark)
		}
		if !step.undone {
			q.checkRestored(step, now, restoredFurther)
			restoredFurther = append(restoredFurther, step.changed()...)
			step.undone = true
		}
	}
}

func (q *sequence) checkRestored(step *agentStep, now map[string]string, restoredFurther []string) {
	changed := step.changed()
	for _, name := range changed {
		superseded := slices.ContainsFunc(restoredFurther, func(other string) bool { return strings.HasPrefix(name+"/", other+"/") })
		// A folder that is moved back takes along whatever has been changed in it.
		movedAlong := slices.Contains(changed, path.Dir(name)) && step.before[path.Dir(name)]+step.after[path.Dir(name)] == "folder"
		// What was saved between the guard's read and the call's own overwrite was never seen.
		restored := now[name] == step.before[name] || now[name] == step.atStart[name]
		if !restored && !superseded && !movedAlong {
			q.fail("%s is called compensated, but %s was %q", step.mark, name, step.before[name])
		}
	}
}

// undoAll undoes the agent's sagas, newest first or in any order.
func (q *sequence) undoAll(inOrder bool) {
	var sagas []string
	journalled := q.journalled()
	for _, step := range slices.Backward(q.steps) {
		sagas = append(sagas, journalled[step.mark].Saga)
	}
	sagas = slices.Compact(sagas)
	if !inOrder {
		q.r.Shuffle(len(sagas), func(i, j int) { sagas[i], sagas[j] = sagas[j], sagas[i] })
	}
	for _, id := range sagas {
		beforeUndo := q.data.contents()
		out, _ := q.try("", "undo", "--yes", id, "--json")
		q.story = append(q.story, "undo "+id+": "+column(rows(out), "[arguments.step,status,detail]"))
		q.checkUndo(beforeUndo)
	}
}

func checkUndoBesideOtherWriters(t *testing.T, w *world, data sharedData, server []string) {
	agents := []*client{w.guard(pausable("--mode log", server...)...), w.guard(pausable("--mode log --saga", server...)...)}
	other := w.guard(before("--mode log --label second", server...)...)
	db := must(store.Open(w.home, ""))
	defer func() { check(db.Close()) }()

	var effective, undone, theirs int
	for seed := range uint64(size(40, 1000)) {
		q := &sequence{world: w, r: rand.New(rand.NewPCG(seed, 1)), data: data, db: db, other: other, name: fmt.Sprint("seed", seed)}
		data.reset(q.r)
		original, agent, alone := data.contents(), pick(q.r, agents...), seed%4 == 0
		for n := range 1 + q.r.IntN(3) {
			for range 1 + q.r.IntN(3) {
				q.call(agent, fmt.Sprint(q.name, "-", n), alone)
			}
			if !alone && q.r.IntN(3) == 0 {
				q.meddle(pick(q.r, data.subjects()...))
			}
		}
		q.undoAll(alone || q.r.IntN(2) == 0)
		if alone && !maps.Equal(data.contents(), original) {
			q.fail("nobody else wrote, and yet the data is not as it was: %q", original)
		}
		theirs += q.theirs
		for _, step := range q.steps {
			if len(step.changed()) > 0 {
				effective++
			}
			if len(step.changed()) > 0 && step.undone {
				undone++
			}
		}
	}
	t.Logf("beside %d writes by others, %d of %d steps that changed something were undone", theirs, undone, effective)
	if undone < effective*6/10 {
		t.Errorf("only %d of %d steps were undone", undone, effective)
	}
}

type sharedFiles struct{ files }

func (f sharedFiles) reset(*rand.Rand) {
	for _, entry := range must(os.ReadDir(f.dir)) {
		check(os.RemoveAll(f.path(entry.Name())))
	}
	for _, name := range []string{"a", "b", "dir/c"} {
		f.world.write(name, "top\nend\n")
	}
}

func (f sharedFiles) contents() map[string]string { return f.snapshot() }

func (sharedFiles) subjects() []string {
	return []string{"a", "b", "new", "dir", "dir/c", "dir/new", "lib/c"}
}

func (f sharedFiles) call(r *rand.Rand, subject, mark string) (string, map[string]any) {
	switch r.IntN(8) {
	case 0:
		return "create_directory", map[string]any{"path": subject}
	case 1, 2:
		return "move_file", map[string]any{"source": subject, "destination": pick(r, "new", "lib", "dir/new", "a")}
	case 3, 4:
		return "write_file", map[string]any{"path": subject, "content": "top\n" + mark + "\nend\n"}
	}
	line := pick(r, "top", "end", "top", "end", "no such line")
	return "edit_file", map[string]any{"path": subject, "edits": []any{map[string]any{"oldText": line, "newText": line + "\n" + mark}}}
}

func (f sharedFiles) edit(subject, mark string) {
	if f.contents()[subject] == "folder" {
		subject += "/mine"
	}
	// It fails if the folder is gone, and the person has then written nothing.
	_ = os.WriteFile(f.path(subject), []byte(f.read(subject)+mark+"\n"), 0o644)
}

func TestUndoBesideOtherWritersOnTheFilesystemServer(t *testing.T) {
	w := newWorld(t)
	checkUndoBesideOtherWriters(t, w, sharedFiles{files{w}}, append(npm(t, "mcp-server-filesystem"), w.dir))
}

type sharedGraph struct{ graph }

func (g sharedGraph) contents() map[string]string {
	all := map[string]string{}
	for _, row := range rows(g.read("graph.jsonl")) {
		if row.Get("type").Str == "relation" {
			all[row.Get("from").Str+" "+row.Get("relationType").Str+" "+row.Get("to").Str] += "relation"
			continue
		}
		all[row.Get("name").Str] += row.Get("entityType").Str
		for _, observation := range row.Get("observations").Array() {
			all[row.Get("name").Str+"/"+observation.Str] = "observation"
		}
	}
	return all
}

func (sharedGraph) subjects() []string { return []string{"ann", "bob", "cy"} }

func (sharedGraph) call(r *rand.Rand, subject, mark string) (string, map[string]any) {
	one := func(key string, item map[string]any) map[string]any { return map[string]any{key: []any{item}} }
	switch r.IntN(8) {
	case 0, 1:
		return "create_entities", one("entities", map[string]any{"name": subject, "entityType": "new", "observations": []string{mark}})
	case 2:
		return "delete_entities", map[string]any{"entityNames": []string{subject}}
	case 3:
		return "create_relations", one("relations", map[string]any{"from": subject, "to": pick(r, "ann", "bob"), "relationType": mark})
	case 4:
		return "delete_relations", one("relations", map[string]any{"from": subject, "to": pick(r, "bob", "dee"), "relationType": "r"})
	case 5:
		return "delete_observations", one("deletions", map[string]any{"entityName": subject, "observations": []string{"y"}})
	}
	return "add_observations", one("observations", map[string]any{"entityName": subject, "contents": []string{mark}})
}

func (g sharedGraph) edit(subject, mark string) {
	stored := g.read("graph.jsonl")
	for line := range strings.Lines(stored) {
		if gjson.Get(line, "name").Str == subject {
			edited := must(sjson.Set(strings.TrimSpace(line), "observations.-1", mark))
			g.world.write("graph.jsonl", strings.Replace(stored, line, edited+"\n", 1))
			return
		}
	}
	g.world.write("graph.jsonl", stored+"\n"+`{"type":"entity","name":"`+subject+`","entityType":"t","observations":["`+mark+`"]}`)
}

func TestUndoBesideOtherWritersOnTheMemoryServer(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "MEMORY_FILE_PATH="+w.path("graph.jsonl"))
	checkUndoBesideOtherWriters(t, w, sharedGraph{graph{w}}, npm(t, "mcp-server-memory"))
}
