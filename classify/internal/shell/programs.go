package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/classify/internal/effect"
	"github.com/chronoguard/chronoguard/classify/internal/sql"
	"github.com/chronoguard/chronoguard/internal/words"
)

var (
	// Programs with no option that writes.
	readers = words.NewSet(`ls cat head tail wc grep egrep fgrep zgrep zcat bzcat xzcat cut tr nl tac rev paste join comm column fold fmt
		expand diff cmp stat du df pwd cd pushd popd echo true false : test [ which whereis type whoami id groups uname uptime
		ps pgrep pstree free vmstat iostat lsof lsblk lscpu lsusb lspci lsmod nproc printenv basename dirname realpath readlink
		md5sum sha1sum sha256sum sha512sum shasum cksum od hexdump strings jq seq sleep expr cal locale getent netstat
		dig nslookup host ping traceroute w who last tty arch nm ldd readelf objdump exit top findmnt zipinfo lsb_release sw_vers`)
	destroyers = words.NewSet(`rm rmdir unlink shred srm wipefs truncate mkswap fdisk sfdisk parted blkdiscard kill pkill killall
		shutdown reboot halt poweroff userdel groupdel deluser dropdb dropuser lvremove vgremove pvremove rimraf trash`)
	writers = words.NewSet("mkdir touch cp mv ln chmod chown chgrp install patch mktemp zip gzip gunzip scp make")
	shells  = words.NewSet("sh bash zsh dash ksh ash")

	harmlessVariables = words.NewSet("LANG LANGUAGE TZ NO_COLOR TERM COLUMNS CI IFS AWS_PROFILE AWS_REGION")

	// Programs that run the command after their own options, and those of the options that take a value.
	wrappers = map[string]string{
		"sudo": "-u -g -h -p -C -D -U", "doas": "-u", "nice": "-n", "ionice": "-c -n", "stdbuf": "-i -o -e", "time": "-f",
		"command": "", "builtin": "", "exec": "-a", "busybox": "", "nohup": "", "timeout": "-s -k --signal --kill-after",
		"env": "-u -C --unset --chdir", "xargs": "-I -n -P -L -d -E -s -a --max-args --max-procs --delimiter",
	}

	// Programs that read unless they get one of these options.
	writingOptions = map[string]struct {
		short string
		long  []string
	}{
		"sort": {"o", []string{"output", "compress-program"}}, "tree": {"oR", nil}, "base64": {"o", []string{"output"}},
		"rg": {"", []string{"pre", "hostname-bin"}}, "ag": {"", []string{"pager"}}, "fd": {"xX", []string{"exec", "exec-batch"}},
		"yq": {"is", []string{"inplace", "in-place", "split-exp"}}, "file": {"C", []string{"compile"}}, "printf": {"v", nil},
		"ss": {"KD", []string{"kill", "diag"}}, "dmesg": {"cCDEn", []string{"clear", "read-clear", "console-level", "console-off", "console-on"}},
		"less": {"oO", []string{"log-file", "LOG-FILE"}}, "history": {"cdwarns", nil},
		"journalctl": {"", []string{"vacuum-size", "vacuum-time", "vacuum-files", "rotate", "flush", "sync", "setup-keys", "update-catalog", "cursor-file"}},
	}
)

func changeIf(writes bool, reason string) effect.Effect {
	if writes {
		return effect.Change(reason)
	}
	return effect.Effect{}
}

func (r reader) program(name string, args arguments) effect.Effect {
	if options, ok := writingOptions[name]; ok {
		return changeIf(args.has(options.short, options.long...), name+" with an option that writes")
	}
	if valued, ok := wrappers[name]; ok {
		return r.wrapped(name, args, args.rest(valued))
	}
	switch {
	case readers[name]:
		return effect.Effect{}
	case destroyers[name] || strings.HasPrefix(name, "mkfs"):
		return effect.Destroy(strings.TrimSpace(name + " " + shown(strings.Join(args, " "))))
	case writers[name] && !slices.Contains(args, "/dev/null"):
		return effect.Change(name + " writes files")
	case writers[name]:
		return effect.Destroy(name + " with /dev/null")
	case shells[name]:
		return r.shell(name, args)
	}
	switch name {
	case "eval", "watch":
		return r.script(strings.Join(args.rest("-n"), " "))
	case "ssh":
		return r.script(strings.Join(args.rest("-i -p -l -o -F -J").from(1), " ")).Worse(effect.Unclear("ssh runs commands elsewhere"))
	case "find":
		return r.find(args)
	case "git":
		return git(args)
	case "sed":
		return sed(args)
	case "awk", "gawk", "mawk":
		return awk(args)
	case "curl", "wget":
		return fetch(name, args)
	case "psql", "mysql", "mariadb", "sqlite3", "duckdb":
		return database(name, args)
	}
	if e, ok := utility(name, args); ok {
		return e
	}
	return r.subcommand(name, args)
}

func (r reader) wrapped(name string, args, inner arguments) effect.Effect {
	own := args[:len(args)-len(inner)]
	var worst effect.Effect
	switch name {
	case "command":
		if own.has("vV") {
			return worst
		}
	case "timeout":
		inner = inner.from(1)
	case "xargs":
		if len(inner) > 0 {
			inner = append(slices.Clone(inner), computed)
		}
	case "nohup":
		worst = effect.Change("nohup writes nohup.out")
	case "time":
		worst = changeIf(own.has("o", "output"), "time writes a file")
	case "env", "sudo":
		worst = changeIf(own.has("Se", "split-string", "edit") || name == "sudo" && len(inner) == 0, name+" runs something that cannot be seen")
		for ; len(inner) > 0 && strings.Contains(inner[0], "="); inner = inner[1:] {
			variableName, _, _ := strings.Cut(inner[0], "=")
			worst = worst.Worse(variable(variableName))
		}
	}
	return worst.Worse(r.command(inner))
}

func (r reader) shell(name string, args arguments) effect.Effect {
	rest := args.rest("-o")
	if own := args[:len(args)-len(rest)]; !own.has("c") || own.has("i", "rcfile", "init-file") {
		return effect.Unclear(name + " runs a script that cannot be seen")
	}
	return r.script(rest.at(0))
}

func (r reader) find(args arguments) (worst effect.Effect) {
	for i := 0; i < len(args); i++ {
		switch args[i] {
		case "-delete":
			return effect.Destroy("find -delete")
		case "-fprint", "-fprint0", "-fprintf", "-fls":
			worst = worst.Worse(effect.Change("find writes a file"))
		case "-exec", "-execdir", "-ok", "-okdir":
			start := i + 1
			for i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}") {
				i++
			}
			worst = worst.Worse(r.command(args[start:i]))
		}
	}
	return worst
}

// The sed scripts that only print: addresses with p, d, q and the like, and
// substitutions without the flags w and e.
var sedReads = sync.OnceValue(func() *regexp.Regexp {
	const address = `(?:\d+(?:~\d+)?|\$|\+\d+|/(?:[^/\\\n]|\\.)*/I?)`
	substitute := func(d string) string {
		part := `(?:[^` + d + `\\\n]|\\.)*`
		return `s[` + d + `]` + part + `[` + d + `]` + part + `[` + d + `][gpiImM\d]*`
	}
	command := `(?:[pdqQlnNgGhHxDP=]|` + substitute("/") + `|` + substitute("|") + `|` + substitute("#") + `|` + substitute(",") + `)`
	return regexp.MustCompile(`^(?:[\s;{}]*(?:` + address + `(?:,` + address + `)?)?\s*!?\s*(?:\{|` + command + `\s*(?:[;}\n]|$)))*[\s;}]*$`)
})

func sed(args arguments) effect.Effect {
	if args.has("iI", "in-place") {
		return effect.Change("sed edits files in place")
	}
	scripts := args.values("-e", "--expression")
	if len(scripts) == 0 {
		scripts = []string{args.rest("").at(0)}
	}
	hidden := slices.ContainsFunc(args, func(arg string) bool { // a script behind a cluster, such as -ne
		return len(scripts) > 0 && arg != "-e" && (arguments{arg}).has("e", "expression") && len(args.operands("")) > 2
	})
	if hidden || args.has("f", "file") || slices.ContainsFunc(scripts, func(s string) bool { return !sedReads().MatchString(s) }) {
		return effect.Unclear("the sed script may write or run commands")
	}
	return effect.Effect{}
}

var awkWrites = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)system|@|\bprintf?\b.*>|(?:^|[^|])\|(?:[^|]|$)`)
})

func awk(args arguments) effect.Effect {
	rest := args.rest("-F -v")
	for _, option := range args[:len(args)-len(rest)] {
		if strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "-F") && !strings.HasPrefix(option, "-v") {
			return effect.Unclear("awk with the option " + option)
		}
	}
	if awkWrites().MatchString(rest.at(0)) {
		return effect.Unclear("the awk program may write or run commands")
	}
	return effect.Effect{}
}

var (
	curlSwitches = words.NewSet("--silent --show-error --location --fail --head --include --verbose --insecure --compressed --get")
	curlValued   = words.NewSet("-H --header -A --user-agent -m --max-time --connect-timeout -u --user --retry -X --request --url")
)

// fetch classes curl and wget. They have too many options that write, so only
// those known not to are allowed in a read.
func fetch(name string, args arguments) effect.Effect {
	if e := httpMethods(name, append(args.values("-X", "--request"), args.values("-sX", "--method")...)); e.Level > effect.Reads {
		return e
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case curlValued[arg], arg == "-o" && args.at(i+1) == "/dev/null", arg == "-w" && !strings.Contains(args.at(i+1), "output"):
			i++
		case !strings.HasPrefix(arg, "-") && (strings.HasPrefix(arg, "http") || !strings.Contains(arg, "://")):
		case curlSwitches[arg], len(arg) > 1 && strings.Trim(arg[1:], "sSLfIivkG") == "":
		default:
			return effect.Change(name + " with " + shown(arg))
		}
	}
	return changeIf(name == "wget", "wget saves files")
}

func httpMethods(name string, methods []string) (worst effect.Effect) {
	for _, method := range methods {
		if method = strings.ToUpper(method); method == "DELETE" {
			return effect.Destroy(name + " sends DELETE")
		}
		worst = worst.Worse(changeIf(method != "GET" && method != "HEAD", name+" sends "+shown(method)))
	}
	return worst
}

func database(name string, args arguments) effect.Effect {
	statements := append(args.values("-c", "--command"), args.values("-e", "--execute")...)
	if name == "sqlite3" || name == "duckdb" {
		statements = args.operands("").from(1)
	}
	var worst effect.Effect
	if len(statements) == 0 || args.has("foL", "file", "output", "log-file", "tee", "init-command", "pager") || slices.Contains(args, "-cmd") || slices.Contains(args, "-init") {
		worst = effect.Unclear(name + " runs statements that cannot be seen")
	}
	for _, statement := range statements {
		if !inspectsSchema().MatchString(statement) {
			worst = worst.Worse(sql.Classify(statement))
		}
	}
	return worst
}

var inspectsSchema = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\\(?:d[a-zA-Z]?|l)\+?|\.tables|\.schema)(?: [\w.]+)?$`)
})

// utility classes small programs whose operands decide.
func utility(name string, args arguments) (e effect.Effect, known bool) {
	operands := args.operands("")
	switch name {
	case "tee":
		return changeIf(len(operands) > 0 && !slices.Equal(operands, arguments{"/dev/null"}), "tee writes to "+shown(operands.at(0))), true
	case "uniq", "xxd":
		return changeIf(len(args.operands("-f -s -w -l -c -g")) > 1 || slices.Contains(args, "-"), name+" writes its second file"), true
	case "hostname", "mount", "ifconfig":
		return changeIf(len(operands) > 0 || name != "ifconfig" && args.has("aFb", "all", "file"), name+" changes the system"), true
	case "date":
		sets := slices.ContainsFunc(args.operands("-d -r --date"), func(arg string) bool { return !strings.HasPrefix(arg, "+") })
		return changeIf(sets || len(args.values("-s", "--set")) > 0 || args.has("", "set") || slices.Contains(args, "-us"), "date sets the clock"), true
	case "read":
		for _, variableName := range operands {
			e = e.Worse(variable(variableName))
		}
		return e, true
	case "set":
		return changeIf(args.has("ak"), "set changes how variables reach programs"), true
	case "tar":
		mode := strings.TrimPrefix(args.at(0), "-")
		lists := mode == "-list" || strings.Contains(mode, "t") && strings.Trim(mode, "tzjJvf") == ""
		if slices.Contains(args, "--remove-files") || slices.Contains(args, "--delete") {
			return effect.Destroy("tar removes files"), true
		}
		return changeIf(!lists || slices.ContainsFunc(args.from(1), func(arg string) bool { return strings.HasPrefix(arg, "-") && arg != "-f" }), "tar writes files"), true
	case "unzip":
		return changeIf(args.at(0) != "-l" || len(operands) != len(args)-1, "unzip writes files"), true
	case "dd":
		if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "of=") }) {
			return effect.Destroy("dd writes over its target"), true
		}
		return e, true
	case "rsync":
		if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--del") || arg == "--remove-source-files" }) {
			return effect.Destroy("rsync deletes files"), true
		}
		return effect.Change("rsync writes files"), true
	case "crontab":
		if args.has("r") {
			return effect.Destroy("crontab -r"), true
		}
		return changeIf(!slices.Equal(args, arguments{"-l"}), "crontab changes the schedule"), true
	}
	return e, false
}
