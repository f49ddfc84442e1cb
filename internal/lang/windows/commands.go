package windows

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// A cmdlet is one of PowerShell's own commands.
// See https://learn.microsoft.com/powershell/module/microsoft.powershell.management/
type cmdlet struct {
	// reader is the command for Bash that stands for one which only reads.
	reader string
	// needsBlock is set if a plain word would be the name of a method to call.
	needsBlock bool

	// write returns the Bash for any other, given its parameters.
	write func(*rewriter, parameters) string
	// inOrder are the parameters that need no name, named the others that take a value, and switches those that take none.
	inOrder, named, switches string
	// takesText is set if what is piped into it is the content of a file.
	takesText bool
}

var cmdlets = sync.OnceValue(func() map[string]cmdlet {
	fills := cmdlet{write: (*rewriter).fill, inOrder: "path value", named: "encoding", switches: "nonewline", takesText: true}
	saves := cmdlet{write: (*rewriter).fill, inOrder: "filepath", named: "encoding inputobject width", switches: "append noclobber nonewline", takesText: true}
	all := map[string]cmdlet{}
	for names, one := range map[string]cmdlet{
		`get-childitem gci ls dir get-item gi get-itemproperty get-location gl pwd get-command gcm get-date get-process gps ps get-service
		get-filehash get-member gm get-acl get-psdrive get-nettcpconnection get-unique test-path resolve-path split-path join-path convert-path
		select-string sls select-object select where-object where ? sort-object sort measure-object measure group-object group compare-object
		format-table ft format-list fl format-wide format-hex out-string out-null out-host convertfrom-json convertto-json convertfrom-csv
		convertto-csv import-csv start-sleep sleep clear-host cls exit`: {reader: "ls --"},
		"get-content gc cat type":            {reader: "cat --"},
		"write-output write echo write-host": {reader: "echo"},
		"foreach-object foreach %":           {reader: "ls --", needsBlock: true},

		"remove-item ri rm rmdir rd del erase": {write: (*rewriter).remove, inOrder: "path", switches: "recurse"},
		"new-item ni":                          {write: (*rewriter).create, inOrder: "path", named: "itemtype type value"},
		"mkdir md":                             {write: (*rewriter).createFolder, inOrder: "path"},
		"copy-item cpi cp copy":                {write: (*rewriter).copy, inOrder: "path destination", switches: "recurse"},
		"move-item mi mv move":                 {write: (*rewriter).move, inOrder: "path destination"},
		"rename-item rni ren":                  {write: (*rewriter).rename, inOrder: "path newname"},
		"set-location sl cd chdir":             {write: enter("cd"), inOrder: "path"},
		"push-location pushd":                  {write: enter("pushd"), inOrder: "path"},
		"pop-location popd":                    {write: func(*rewriter, parameters) string { return "popd" }},
		"set-content add-content ac":           fills,
		"out-file tee-object tee":              saves,
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = one
		}
	}
	return all
})

func (r *rewriter) cmdlet(c cmdlet, args []token) string {
	if c.write != nil {
		return c.write(r, r.parametersOf(c, args))
	}
	for _, arg := range args {
		isComparison := arg.kind == block && comparison().MatchString(arg.text)
		// Away from Windows, sort is the system's own, which writes with -o.
		isWord := arg.kind == word && !c.needsBlock && (arg.isQuoted || !strings.HasPrefix(arg.text, "--") && !strings.HasPrefix(arg.text, "-o"))
		r.loseUnless(isComparison || isWord || arg.kind == comma)
	}
	return line(c.reader, args)
}

// parameters has the values of a cmdlet's parameters, by their full names in lower case.
type parameters map[string][]token

// parametersOf binds words as PowerShell does. A name may be cut short as long as it fits only one parameter.
func (r *rewriter) parametersOf(c cmdlet, args []token) parameters {
	withValues := strings.Fields(c.inOrder + " " + c.named + " literalpath erroraction ea")
	all := slices.Concat(withValues, strings.Fields(c.switches+" force verbose confirm passthru"))
	bound := parameters{}
	var unnamed [][]token
	for len(args) > 0 && !r.isLost {
		var list []token
		if args[0].isQuoted || !strings.HasPrefix(args[0].text, "-") {
			list, args = r.list(args)
			unnamed = append(unnamed, list)
			continue
		}
		typed, value, hasValue := strings.Cut(args[0].text[1:], ":")
		name := r.fullName(strings.ToLower(typed), all)
		args = args[1:]
		switch {
		case hasValue:
			r.loseUnless(value != "" && (len(args) == 0 || args[0].kind != comma))
			list = []token{{text: value}}
		case slices.Contains(withValues, name):
			list, args = r.list(args)
		}
		bound[name] = list
	}
	for i, name := range strings.Fields(c.inOrder) {
		if i == 0 && bound["literalpath"] != nil {
			bound[name] = bound["literalpath"]
		}
		if bound[name] == nil && len(unnamed) > 0 {
			bound[name], unnamed = unnamed[0], unnamed[1:]
		}
	}
	r.loseUnless(len(unnamed) == 0)
	return bound
}

func (r *rewriter) fullName(typed string, all []string) string {
	if slices.Contains(all, typed) {
		return typed
	}
	fitting := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.HasPrefix(name, typed) })
	r.loseUnless(len(fitting) == 1)
	return strings.Join(fitting, "")
}

// list takes a word, or several with commas between them.
func (r *rewriter) list(args []token) (items, rest []token) {
	for {
		// A command in brackets would be lost if the value is not needed.
		if r.loseUnless(len(args) > 0 && args[0].kind == word && args[0].inner == ""); r.isLost {
			return nil, nil
		}
		items = append(items, args[0])
		if len(args) == 1 || args[1].kind != comma {
			return items, args[1:]
		}
		args = args[2:]
	}
}

func (r *rewriter) remove(p parameters) string { return "rm -rf --" + r.patterns(p["path"]) }

func (r *rewriter) createFolder(p parameters) string { return "mkdir -p --" + r.patterns(p["path"]) }

func (r *rewriter) fill(p parameters) string {
	return "tee --" + r.patterns(slices.Concat(p["path"], p["filepath"]))
}

func (r *rewriter) create(p parameters) string {
	switch itemType := slices.Concat(p["itemtype"], p["type"], []token{{text: "file"}})[0]; strings.ToLower(itemType.text) {
	case "directory", "dir":
		return r.createFolder(p)
	case "file":
		return r.fill(p)
	}
	r.lose() // a link
	return ""
}

func (r *rewriter) copy(p parameters) string {
	return "cp -r --" + r.patterns(p["path"]) + " " + Quote(r.onePath(p["destination"]))
}

func (r *rewriter) move(p parameters) string {
	return "mv --" + r.patterns(p["path"]) + " " + Quote(r.onePath(p["destination"]))
}

func (r *rewriter) rename(p parameters) string {
	old, name := r.onePath(p["path"]), r.onePath(p["newname"])
	r.loseUnless(!strings.Contains(name, "/"))
	return "mv -T -- " + Quote(old) + " " + Quote(path.Dir(strings.TrimSuffix(old, "/"))+"/"+name)
}

func enter(command string) func(*rewriter, parameters) string {
	return func(r *rewriter, p parameters) string { return command + " " + Quote(r.onePath(p["path"])) }
}

var (
	// listers are Windows' own programs that only read, whatever their words.
	listers = words.NewSet("findstr where.exe tasklist netstat systeminfo fc.exe")
	// programs are the same on every system, so package shell knows what they do. Any other name may be an alias, or one of Windows' own tools.
	programs = words.NewSet(`git gh glab rg fd jq grep head tail wc whoami hostname tar curl.exe make cmake ninja
		node npm npx pnpm yarn bun deno tsc eslint prettier jest vitest python python3 py pip pip3 uv poetry pytest ruff black mypy
		go gofmt cargo rustc dotnet msbuild java javac mvn gradle php composer ruby bundle rails rake
		docker kubectl helm terraform aws az gcloud psql mysql sqlite3 redis-cli mongosh bash sh pwsh powershell cmd chronoguard`)
)

// program rewrites the call of one that is not part of the shell.
func (r *rewriter) program(name token, args []token) string {
	called := strings.ReplaceAll(name.text, `\`, "/")
	lower := strings.ToLower(called)
	bare := strings.TrimSuffix(strings.TrimSuffix(lower, ".exe"), ".cmd")
	isOfProject := strings.HasPrefix(called, "./") || strings.HasPrefix(lower, ".venv/") || strings.HasPrefix(lower, "node_modules/")
	command := Quote(called)
	switch {
	case listers[lower] || listers[bare]:
		command = "ls --"
	case programs[lower] || programs[bare]:
		command = bare
	default:
		r.loseUnless(isOfProject || programs[path.Base(bare)])
	}
	var given []token
	for i, arg := range args {
		isJoined := arg.kind == comma || i > 0 && args[i-1].kind == comma
		r.loseUnless(arg.kind == word && !isJoined || command == "ls --" && arg.kind == comma)
		if ShellNamed(bare) == "" && looksLikePath(arg.text) {
			arg.text = strings.ReplaceAll(arg.text, `\`, "/")
		}
		given = append(given, arg)
	}
	return line(command, given)
}
