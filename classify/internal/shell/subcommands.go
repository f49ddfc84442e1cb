package shell

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/classify/internal/effect"
	"github.com/chronoguard/chronoguard/internal/words"
)

// A cli is a program whose subcommand says what it does.
type cli struct {
	valued string // options before the subcommand that take a value
	reads  string // subcommands that read
	groups string // subcommands that only group further ones
}

var (
	kubectl = cli{"-n --namespace --context --kubeconfig --cluster",
		"get describe logs top explain version api-resources api-versions cluster-info diff events view current-context get-contexts status history can-i whoami",
		"config rollout auth"}
	docker = cli{"-H --host --context -f --file -p --project-name --profile",
		"ps images logs inspect version info stats top history port diff ls list df search config",
		"container image volume network system compose context service node stack buildx builder"}
	packages = cli{"", "list ls view show info outdated why explain search freeze check tree policy", ""}
	planner  = cli{"", "show output validate version list graph", "state workspace"}

	clis = map[string]cli{
		"kubectl": kubectl, "oc": kubectl, "docker": docker, "podman": docker, "docker-compose": docker,
		"npm": packages, "pip": packages, "pip3": packages, "brew": packages, "apt": packages, "apt-cache": packages,
		"terraform": planner, "tofu": planner,
		"helm":      {"-n --namespace --kube-context", "list ls status get history show search version", "repo"},
		"systemctl": {"", "status show cat is-active is-enabled is-failed list-units list-unit-files list-timers", ""},
		"go":        {"", "version doc", ""},
		"gh":        {"-R --repo", "list view status diff checks search", "pr issue repo run release workflow gist auth label secret"},
		"redis-cli": {"-h -p -n -a -u", "get mget keys scan info ping type ttl exists hget hgetall lrange smembers dbsize", ""},
	}

	removals = words.NewSet(`delete del rm rmi rb remove destroy uninstall purge prune kill terminate drop flushall flushdb
		autoremove unpublish erase wipe`)
	versioned = words.NewSet("node python python3 ruby java cargo rustc gcc npm pnpm yarn pip pip3 docker kubectl helm terraform aws gh")
	cloudCLIs = words.NewSet("gcloud az gsutil")
)

func (r reader) subcommand(name string, args arguments) effect.Effect {
	tool, known := clis[name]
	path := args.operands(tool.valued + " --profile --region --output --project")
	if slices.Contains(strings.Fields(tool.groups), path.at(0)) && path.at(1) != "" {
		path = path[1:]
	}
	sub, whole := strings.ToLower(path.at(0)), shown(strings.TrimSpace(name+" "+strings.Join(args, " ")))
	switch {
	case name == "chronoguard" || slices.ContainsFunc(path, func(arg string) bool { return strings.HasSuffix(arg, "chronoguard") }):
		if slices.Contains(path, "approve") || slices.Contains(path, "undo") || slices.Contains(path, "uninstall") || slices.Contains(path, "prune") {
			return effect.Destroy("it would let the agent act for the person who guards it")
		}
	case versioned[name] && slices.Equal(args, arguments{"--version"}):
		return effect.Effect{}
	case name == "aws":
		return aws(path, args, whole)
	case name == "gh" && sub == "api":
		return ghAPI(args)
	case known && slices.Contains(strings.Fields(tool.reads), sub):
		return changeIf(args.has("", "output-directory", "log-file", "post-renderer") || sub == "config" && (len(path) > 1 || args.has("o", "output")), whole)
	case known && sub == "exec":
		if at := slices.Index(args, "--"); at >= 0 {
			return effect.Change(whole).Worse(r.command(args[at+1:]))
		}
		return effect.Change(whole).Worse(r.command(args.from(slices.Index(args, "exec") + 1).rest("-u -e -w").from(1)))
	case sub == "down" && args.has("v", "volumes"), sub == "apply" && slices.Contains(args, "-destroy"),
		removals[sub], !known && removals[path.at(1)], cloudCLIs[name] && removals.Any(path):
		return effect.Destroy(whole)
	case cloudCLIs[name] && cloudReads(path):
		return effect.Effect{}
	case known:
		return effect.Change(whole)
	}
	return effect.Unclear(shown(name) + " is not known to be a read")
}

// ghAPI sends POST as soon as it is given a field, so only known options make a read.
func ghAPI(args arguments) effect.Effect {
	worst := httpMethods("gh api", args.values("-X", "--method"))
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; arg {
		case "-q", "--jq", "-t", "--template", "-H", "--header", "-X", "--method", "--hostname":
			i++
		case "--paginate", "--slurp", "-i", "--include", "--silent":
		default:
			worst = worst.Worse(changeIf(strings.HasPrefix(arg, "-"), "gh api with "+shown(arg)))
		}
	}
	return worst
}

// cloudReads recognises "gcloud compute instances list". The verb is last, and
// the word before it is a kind of thing, not a verb with "list" as its object.
func cloudReads(path arguments) bool {
	n := len(path)
	return n >= 2 && n <= 3 && path[n-1] == "list" && (strings.HasSuffix(path[n-2], "s") || n == 2) && path[0] != "ssh"
}

func aws(path, args arguments, whole string) effect.Effect {
	verb, object, _ := strings.Cut(path.at(1), "-")
	switch {
	case removals[verb], verb == "sync" && args.has("", "delete"):
		return effect.Destroy(whole)
	case verb == "describe", verb == "list", verb == "ls", verb == "get" && len(path) == 2 && !strings.Contains(object, "token"):
		return effect.Effect{}
	}
	return effect.Change(whole)
}
