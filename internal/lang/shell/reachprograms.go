package shell

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file finds where any other program is told to write.

func (t *tracer) program(c call, level effect.Level) {
	program, isKnown := fileProgramTable()[c.name]
	switch {
	case isKnown:
		t.fileProgram(c, level, program)
	case c.name == "find" && level == effect.Destroys:
		t.findThatDestroys(c)
	case c.name == "find":
		t.findThatWrites(c)
	case c.name == "sed":
		t.sed(c)
	case level == effect.Destroys && !removesDependency(c):
		t.unbounded(c.String())
	default:
		t.isAccountedFor = t.isAccountedFor || level == effect.Destroys
		t.otherProgram(c)
	}
}

func (t *tracer) otherProgram(c call) {
	t.RunsProgram = true
	t.texts.mayAllHaveChanged = t.texts.mayAllHaveChanged || !onlySetsVariables(c)
	if !neverWrites(c.name) { // it is taken to write where it runs
		t.write(Path{Name: ".", Follows: true})
	}
	t.outputs(c)
	for _, operand := range slices.Concat(rewrittenBy(c), manifestsOf(c)) {
		t.write(Path{Name: operand, Follows: true})
	}
	if c.name == "rsync" {
		t.write(Path{Name: lastOperand(c.args), Follows: true, IsWhole: !t.isFolder(lastOperand(c.args))})
	}
}

var (
	rewritesOperands = words.NewSet("gzip gunzip bzip2 bunzip2 xz unxz zstd patch black isort gofmt goimports rustfmt dos2unix unix2dos strip")
	perlOptions      = options.New(options.InOrder|options.AnyValue, "-alnpsw -0iFIM? -eE=")
)

// rewrittenBy returns the operands that a program changes.
func rewrittenBy(c call) []string {
	args, operands := arguments(c.args), withoutOptions(c.args)
	switch {
	case (c.name == "perl" || c.name == "ruby") && args.mention("i"):
		return perlOptions.Parse(c.args).Operands
	case c.name == "zip":
		return operands[:min(1, len(operands))]
	case c.name == "tar" && len(c.args) > 1 && !strings.HasPrefix(c.args[0], "--") && strings.ContainsAny(c.args[0], "cru"):
		return archiveOf(c.args)
	case rewritesOperands[c.name], args.mention("", "write", "fix", "in-place"), strings.HasSuffix(c.name, "awk") && slices.Contains(c.args, "inplace"):
		return operands
	}
	return nil
}

// archiveOf returns the word that follows tar's option f.
func archiveOf(args []string) []string {
	for i, arg := range args[:len(args)-1] {
		// The first word is a run of letters even without a dash, as in `tar xf`.
		isShortOptions := (i == 0 || strings.HasPrefix(arg, "-")) && !strings.HasPrefix(arg, "--")
		if isShortOptions && strings.Contains(arg, "f") {
			return args[i+1 : i+2]
		}
	}
	return nil
}

const nodeManifests = "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb"

var (
	// manifests are the files in which a package manager lists what a project depends on.
	manifests = map[string]string{
		"npm": nodeManifests, "pnpm": nodeManifests, "yarn": nodeManifests, "bun": nodeManifests,
		"go": "go.mod go.sum", "cargo": "Cargo.toml Cargo.lock", "bundle": "Gemfile Gemfile.lock", "composer": "composer.json composer.lock",
		"uv": "pyproject.toml uv.lock", "poetry": "pyproject.toml poetry.lock", "pipenv": "Pipfile Pipfile.lock",
	}
	changesManifests = words.NewSet("install i add require get mod update upgrade up remove uninstall rm lock sync dedupe init")
)

func manifestsOf(c call) []string {
	if changesManifests[arguments(c.args).first()] || c.name == "yarn" && len(c.args) == 0 {
		return strings.Fields(manifests[c.name])
	}
	return nil
}

func removesDependency(c call) bool {
	isManager := packageManagers[c.name] || c.name == "uv" || c.name == "poetry" || c.name == "cargo"
	return isManager && len(c.args) > 1 && (c.args[0] == "remove" || c.args[0] == "uninstall" || c.args[0] == "rm") && c.name+c.args[0] != "cargouninstall"
}

// lastOperand returns the last word that is no option. Without one, a program works where it runs.
func lastOperand(args []string) string {
	for _, arg := range slices.Backward(args) {
		if !strings.HasPrefix(arg, "-") {
			return arg
		}
	}
	return "."
}

var outputOptions = words.NewSet("-o -O --output --output-document --out --outdir --out-dir --prefix --directory")

// ownOutputOptions has those that mean an output only to some programs.
var ownOutputOptions = map[string]words.Set{
	"pg_dump": words.NewSet("-f --file"), "pg_dumpall": words.NewSet("-f --file"), "pg_basebackup": words.NewSet("-D --pgdata"),
	"mysqldump": words.NewSet("-r --result-file -T --tab"), "mariadb-dump": words.NewSet("-r --result-file -T --tab"),
	"mongodump": words.NewSet("--archive"), "tar": words.NewSet("-C"), "make": words.NewSet("-C"), "unzip": words.NewSet("-d"),
}

// outputs finds the options that say where a program writes.
func (t *tracer) outputs(c call) {
	for i, arg := range c.args {
		name, value, isJoined := strings.Cut(arg, "=")
		switch {
		case len(arg) > 2 && ownOutputOptions[c.name][arg[:2]]:
			t.write(Path{Name: arg[2:], Follows: true})
		case isJoined && (outputOptions[name] || ownOutputOptions[c.name][name] || c.name == "dd" && name == "of"):
			t.write(Path{Name: value, Follows: true})
		case i+1 < len(c.args) && namesOutput(c.name, arg):
			t.write(Path{Name: c.args[i+1], Follows: true})
		}
	}
}

// namesOutput reports whether the word after an option is a path that the program writes to.
func namesOutput(program, option string) bool {
	switch program {
	case "curl":
		return option == "--output" || strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "--") && strings.HasSuffix(option, "o")
	case "tar", "make", "unzip", "pg_dump":
		return ownOutputOptions[program][option] || option == "--directory"
	}
	return outputOptions[option] || ownOutputOptions[program][option]
}
