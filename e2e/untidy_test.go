package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// This file has the projects and the commands from which the test against the oracle draws.

const baseProject = `git init -q -b main .
mkdir -p src/deep docs lib ../beside; seq 1 9 > src/main.txt; echo u > src/util.txt; echo l > src/deep/leaf.txt; echo g > docs/guide.md; echo c > lib/core.txt
printf '.env\nnode_modules\n/build\n*.db*\n*.iso\n.claude/worktrees\n' > .gitignore; echo far > ../beside/far.txt
printf '#!/bin/sh\neval "$(cat ../job)"\n' > task.sh; chmod +x task.sh
git add .; git commit -qm one; git branch idle; git tag v1
git checkout -qb topic; echo topic >> src/util.txt; echo t > topic.txt; git add .; git commit -qm topic
git checkout -q main; echo second >> src/util.txt; git commit -qam two
git remote add origin ../origin.git; echo SECRET=1 > .env; chmod 600 .env
`

// A trait is something that real projects have. Its commands are drawn only for a project that has it.
type trait struct {
	name, setUp string
	// ordinary commands must not be held. risky ones may be.
	ordinary, risky []string
}

func linesOf(text string) []string {
	return regexp.MustCompile(`\s*\n\s*`).Split(strings.TrimSpace(text), -1)
}

// In a command, FILE and DIR stand for a path that may be there, and NEW for a name that is not.
var everyProject = trait{
	ordinary: linesOf(`
		echo NEW >> FILE
		echo NEW > FILE
		echo NEW > DIR/NEW
		sed -i.bak s/[a-z1]/X/ FILE
		sed -i s/[a-z2]/Y/ src/*.txt
		cp FILE NEW
		cp -r DIR NEW
		mv FILE NEW
		mv DIR NEW
		mv FILE DIR/
		mv FILE FILE
		mv docs/guide.md NEW && mv NEW docs/Guide.md
		mv lib NEW && mv NEW Lib
		rm FILE
		rm -rf DIR
		rm -rf DIR && echo NEW > docs
		rm FILE; mkdir -p src/util.txt/NEW
		mkdir -p DIR/NEW/inner
		mkdir NEW && echo x > NEW/in && chmod 555 NEW
		chmod 755 FILE
		chmod 444 FILE
		chmod 700 DIR
		ln -s FILE NEW
		ln -sf nowhere FILE
		ln FILE NEW
		truncate -s 0 FILE
		touch "NEW é"
		find src -name '*.txt' -delete
		for f in src/*.txt; do mv "$f" "$f.NEW"; done
		tar czf NEW.tgz DIR
		git add -A
		git add -N .
		git commit -qam NEW
		git add -A && git commit -qm NEW
		git commit -q --amend -m NEW
		git reset -q --hard
		git reset -q --hard HEAD~1
		git reset -q --soft HEAD~1
		git reset -q
		git checkout -q -- .
		git checkout -q topic
		git checkout -q --detach HEAD~1
		git switch -qc NEW
		git restore --staged --worktree FILE
		git rm -qf FILE
		git rm -q --cached FILE
		git mv FILE NEW
		git clean -qfd
		git stash -q
		git stash -qu
		git stash pop -q
		git stash drop -q
		git stash clear
		git merge -q --no-edit topic
		git merge --abort
		git rebase -q topic
		git cherry-pick topic
		git revert --no-edit HEAD
		git branch NEW
		git branch -D topic
		git branch -m idle idle/NEW
		git branch -m NEW
		git branch -f idle HEAD
		git tag -a NEW -m NEW
		git tag -d v1
		git update-index --assume-unchanged FILE
		git update-index --skip-worktree FILE
		git bisect start HEAD v1
		git init -q NEW`),
	risky: linesOf(`
		git remote set-url origin ../NEW.git
		git config user.name NEW
		git worktree add -q NEW
		git worktree add -q ../NEW
		git branch -D topic && git gc -q --prune=now
		git gc -q
		git pack-refs --all
		git symbolic-ref refs/heads/NEW refs/heads/main
		git notes add -m NEW
		git clean -qfdx
		echo exit > .git/hooks/pre-push
		rm -rf .git
		rm -rf ./*
		chmod 000 FILE
		sed -i s/far/NEW/ ../*/far.txt
		D=../beside; echo NEW > $D/far.txt
		grep -rl far ../beside | xargs sed -i s/far/NEW/
		mv FILE ../beside/
		mv ../beside/far.txt NEW`),
}

var traits = []trait{
	{name: "dirty", setUp: `echo staged >> lib/core.txt; git add lib; echo unstaged >> lib/core.txt; echo n > notes.txt; echo p > plan.txt; git add -N plan.txt`},
	{name: "stash", setUp: `for n in 1 2; do echo $n >> docs/guide.md; git stash push -q docs; done`},
	{name: "packed", setUp: `git gc -q; git update-index --index-version 4`},
	{
		name:     "submodule",
		setUp:    `git init -q -b main ../upstream; (cd ../upstream; for n in 1 2; do echo $n > part.txt; git add .; git commit -qm $n; done); git -c protocol.file.allow=always submodule add -q ../upstream module 2>&1 || true`,
		ordinary: linesOf("echo NEW >> module/part.txt\ngit -C module commit -qam NEW --allow-empty\ncd module && git checkout -q HEAD~1"),
		risky:    linesOf("git submodule foreach -q git reset -q --hard HEAD~1\ngit submodule deinit -qf module\ngit submodule update -q\nrm -rf module\ngit rm -qf module"),
	},
	{name: "sibling work tree", setUp: `git worktree add -q -b colleague ../sibling`, risky: linesOf("git worktree remove --force ../sibling\ngit worktree lock ../sibling")},
	{name: "inner work tree", setUp: `git worktree add -q -b helper .claude/worktrees/b`, risky: linesOf("git worktree remove --force .claude/worktrees/b\ngit -C .claude/worktrees/b commit -qm NEW --allow-empty")},
	{name: "sparse", setUp: `git sparse-checkout set src lib`, risky: linesOf("git sparse-checkout add docs\ngit sparse-checkout disable")},
	{
		name:     "dependencies",
		setUp:    `mkdir -p pkg/node_modules/dep build; echo p > pkg/index.js; echo patched > pkg/node_modules/dep/index.js; echo o > build/out.js`,
		ordinary: linesOf("sed -i s/patched/NEW/ pkg/node_modules/dep/index.js\nmv pkg NEW\necho NEW > build/out.js"),
		risky:    linesOf("rm -rf pkg\nrm -rf build"),
	},
	{
		name:  "oversized",
		setUp: `mkdir media; for n in 1 2; do echo $n > media/$n.iso; truncate -s 101M media/$n.iso; done; echo c > media/credits.txt`,
		risky: linesOf("mv media NEW\nrm media/1.iso\necho NEW >> media/1.iso\nrm -rf media\n" + `for f in media/*.iso; do mv "$f" "media/take$n.iso"; done`),
	},
	{name: "hard links", setUp: `ln src/main.txt twin.txt; ln .env ../beside/deployed`, ordinary: linesOf("echo NEW >> twin.txt\nrm twin.txt\necho NEW >> .env")},
	{name: "link out", setUp: `ln -s ../beside shared`, ordinary: linesOf("rm shared"), risky: linesOf("sed -i s/far/NEW/ shared/far.txt\necho NEW > shared/NEW")},
	{
		name:  "database",
		setUp: `sqlite3 dev.db "PRAGMA journal_mode=WAL; CREATE TABLE t (v); INSERT INTO t VALUES ('a'), ('b')" > /dev/null`,
		risky: linesOf("sqlite3 dev.db 'DELETE FROM t'\nsqlite3 dev.db \"INSERT INTO t VALUES ('NEW')\"\nsqlite3 dev.db 'CREATE TABLE NEW (v)'"),
	},
}

// homeFolder is the trait of each project whose commands are watched.
var homeFolder = trait{
	name: "home folder",
	setUp: `mkdir -p ~/papers/old ~/other; echo rc > ~/.bashrc; echo p > ~/papers/p.txt; echo o > ~/papers/old/o.txt; ln -s papers/p.txt ~/latest
		(cd ~/other; git init -q .; echo o > o; git add o; git commit -qm o)`,
	ordinary: linesOf(`
		echo NEW >> ~/.bashrc
		echo NEW > ~/latest
		sed -i s/[po]/NEW/ ~/papers/*.txt
		rm -rf ~/papers
		rm ~/latest; mkdir ~/latest
		mv ~/papers ~/NEW && rm ~/NEW/old/o.txt
		mv ~/papers/p.txt FILE
		mv DIR ~/papers/
		cp -r DIR ~/NEW
		mkdir -p ~/NEW/in && echo NEW > ~/NEW/in/file
		chmod -R go-rx ~/papers
		ln ~/papers/p.txt NEW && echo NEW >> NEW
		find ~/papers -name '*.txt' | xargs rm
		tar cf - DIR | tar xf - -C ~/papers
		cd ~/other && echo NEW >> o && git commit -qam NEW
		git -C ~/other checkout -qb NEW
		git clone -q ~/other ~/NEW
		rm -rf ~/other`),
	risky: linesOf("mv ~/other ~/NEW\nmv ~/other NEW\ngit -C ~/other gc -q"),
}

// An untidyProject is the traits that one sequence has drawn.
type untidyProject []trait

func drawProject(r *rand.Rand) (project untidyProject) {
	for _, t := range traits {
		if r.IntN(3) == 0 {
			project = append(project, t)
		}
	}
	return project
}

func (p untidyProject) has(name string) bool {
	return slices.ContainsFunc(p, func(t trait) bool { return t.name == name })
}

func (p untidyProject) script() string {
	script := baseProject
	for _, t := range p {
		script += t.setUp + "\n"
	}
	return script
}

// drawCommand returns a command, in which name stands for each NEW.
func (p untidyProject) drawCommand(r *rand.Rand, name string) (command string, isOrdinary bool) {
	from := everyProject
	if t := pick(r, append(p, everyProject)...); r.IntN(2) == 0 && len(t.ordinary)+len(t.risky) > 0 {
		from = t
	}
	at := r.IntN(len(from.ordinary) + len(from.risky))
	command = regexp.MustCompile(`FILE|DIR|NEW`).ReplaceAllStringFunc(slices.Concat(from.ordinary, from.risky)[at], func(placeholder string) string {
		switch placeholder {
		case "FILE":
			return pick(r, "src/main.txt", "src/util.txt", "src/deep/leaf.txt", "docs/guide.md", "lib/core.txt", ".env")
		case "DIR":
			return pick(r, "src", "src/deep", "docs", "lib")
		}
		return name
	})
	return command, at < len(from.ordinary)
}

func (p untidyProject) String() string {
	var names []string
	for _, t := range p {
		names = append(names, t.name)
	}
	return fmt.Sprintf("a project with %q", names)
}
