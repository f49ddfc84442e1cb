package shell

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/lang/windows"
)

// This file follows a shell that keeps its folder from one line to the next.

// UnknownFolder stands for one that nothing shows.
const UnknownFolder = "?"

// StartingIn returns a line that is read as if it might also start in some other folders.
func StartingIn(folders []string, text string) string {
	for _, folder := range folders {
		if folder == UnknownFolder {
			text = "cd \"$_\"\n" + text
		} else {
			text = "cd " + windows.Quote(folder) + "\n" + text
		}
	}
	return text
}

// FoldersAfter returns where a shell may be after a line, given where it may have been before.
func FoldersAfter(text string, before []string) []string {
	t := newTracer("")
	t.dirs = nil
	for _, folder := range before {
		if folder == UnknownFolder {
			folder = computed
		}
		t.dirs = append(t.dirs, folder)
	}
	if isTooLarge(text) {
		return []string{UnknownFolder}
	}
	walk(withEnvironment(text), func(node syntax.Node) bool {
		t.followStatement(node.(*syntax.Stmt), true)
		return false
	})
	var after []string
	for _, folder := range t.dirs {
		if strings.Contains(folder, computed) {
			folder = UnknownFolder
		}
		after = append(after, filepath.Clean(folder))
	}
	slices.Sort(after)
	return slices.Compact(after)
}

// followStatement takes one that is sure to run, or one that may.
func (t *tracer) followStatement(stmt *syntax.Stmt, isSure bool) {
	argv := wordsOf(stmt)
	switch command := stmt.Cmd.(type) {
	case nil, *syntax.Subshell:
	case *syntax.BinaryCmd:
		if command.Op == syntax.AndStmt || command.Op == syntax.OrStmt {
			t.followStatement(command.X, isSure && !stmt.Background)
			t.followStatement(command.Y, false)
		}
	case *syntax.CallExpr:
		t.followCommand(argv, isSure && !stmt.Background)
	default:
		syntax.Walk(command, func(node syntax.Node) bool {
			inner, isStatement := node.(*syntax.Stmt)
			if isStatement {
				t.followStatement(inner, false)
			}
			return !isStatement
		})
	}
}

var changesFolder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[\s;&|({])(?:cd|chdir|sl|pushd|popd|(?:set|push|pop)-location)\b`)
})

func (t *tracer) followCommand(argv []string, isSure bool) {
	if len(argv) == 0 {
		return
	}
	c := newCall(argv)
	line, isOfWindows := windowsLineOf(argv)
	switch {
	case c.name == "cd" || c.name == "pushd" || c.name == "popd":
		led := t.folderAfter(c)
		if c.name == "popd" || slices.Contains(c.args, "-") {
			led = unknown
		}
		led = slices.DeleteFunc(slices.Clone(led), isNoFolder)
		if isSure && len(led) > 0 {
			t.dirs = led
		} else {
			t.mayBeIn(led)
		}
	case c.name == "eval" && changesFolder().MatchString(c.String()), isOfWindows && line.bash == "" && changesFolder().MatchString(line.text):
		t.mayBeIn(unknown)
	}
}

func isNoFolder(name string) bool {
	info, err := os.Stat(name)
	return !strings.Contains(name, computed) && (err != nil || !info.IsDir())
}
