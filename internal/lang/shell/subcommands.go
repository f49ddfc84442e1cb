package shell

import (
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// A cli is a program whose subcommand says what it does.
type cli struct {
	// global is the options that may stand before the subcommand. Whether each takes a value has to be exact.
	global *options.Table
	// reads is the subcommands that read, such as "get" and "config view", and groups is their first words.
	reads, groups words.Set
	// local is the options that those subcommands take.
	local *options.Table
}

// newCLI takes the subcommands that read as a list with commas, in which "a b|c" stands for "a b" and "a c".
func newCLI(style options.Style, global, reads, local string) *cli {
	c := &cli{global: options.New(style|options.InOrder, global), local: options.New(style, global, local), reads: words.Set{}, groups: words.Set{}}
	for item := range strings.SplitSeq(reads, ",") {
		parts := strings.Fields(item)
		for first := range strings.SplitSeq(parts[0], "|") {
			if len(parts) == 1 {
				c.reads[first] = true
				continue
			}
			c.groups[first] = true
			for second := range strings.SplitSeq(parts[1], "|") {
				c.reads[first+" "+second] = true
			}
		}
	}
	return c
}

var clis = sync.OnceValue(func() map[string]*cli {
	kubectl := newCLI(0, "-nv= --as= --cluster= --context= --kubeconfig= --namespace= --request-timeout= --user=",
		`get|describe|logs|top|explain|version|api-resources|api-versions|cluster-info|diff|events, auth can-i|whoami,
		config view|current-context|get-contexts|get-clusters, rollout status|history`,
		`-AfkpRw -clLo= --all-containers? --all-namespaces? --api-group= --client? --container= --containers --field-selector= --filename= --follow? --for=
		--ignore-not-found? --label-columns= --limit-bytes= --list --max-log-requests= --minify --namespaced? --no-headers? --output= --prefix? --previous?
		--raw? --recursive? --revision= --selector= --short --show-events? --show-kind --show-labels --since= --since-time= --sort-by= --tail= --template=
		--timeout= --timestamps? --types= --verbs= --watch?`)
	const dockerListing = `-afqstv -n= --all --details --digests --filter= --follow --format= --human --images --last= --latest --limit= --no-color --no-log-prefix
		--no-stream --no-trunc --profiles --quiet --services --since= --size --status= --tail= --timestamps --type= --until= --verbose --volumes`
	const composeGlobals, composeReads = "-fp= --env-file= --file= --profile= --project-directory= --project-name=", "ps|logs|ls|images|top|port|config|version"
	docker := newCLI(0, "-cH= --context= --host=",
		`ps|images|logs|inspect|version|info|stats|top|history|port|diff|search, system df|info, builder|buildx ls|inspect|du|version,
		container|image|volume|network|context|service|node|stack ls|list|ps|inspect|logs|top|stats|history|port|diff|show|services`, dockerListing)
	npm := newCLI(0, "-g -Cw= --global --json --prefix= --registry= --workspace= --workspaces",
		"list|ls|ll|view|show|info|outdated|why|explain|search|root|prefix|whoami, config get|list|ls",
		"-alp --all --depth= --dev --include= --long --omit= --parseable --prod --production --silent")
	pip := newCLI(0, "-qv --disable-pip-version-check --isolated --no-color", "list|show|freeze|check, index versions, config list|get",
		"-eflo --all --editable --exclude= --exclude-editable --files --format= --local --not-required --outdated --uptodate --user --verbose")
	apt := newCLI(0, "-q", "list|show|search|policy|depends|rdepends|madison", "-an --all-versions --full --installed --manual-installed --names-only --upgradable")
	terraform := newCLI(options.WholeWords, "-chdir?", "show|output|validate|version|graph, state list|show, workspace list|show", "-json -no-color -raw -state= -id= -type=")
	return map[string]*cli{
		"kubectl": kubectl, "oc": kubectl, "docker": docker, "podman": docker, "npm": npm, "pnpm": npm, "pip": pip, "pip3": pip,
		"apt": apt, "apt-cache": apt, "terraform": terraform, "tofu": terraform,
		"docker-compose": newCLI(0, composeGlobals, composeReads, dockerListing),
		"brew":           newCLI(0, "", "list|ls|info|outdated|search|deps|leaves", "-1lv --cask --formula --installed --json? --tree --versions"),
		"go":             newCLI(options.WholeWords, "", "version|doc|env", "-all -c -json -m -short -src -v"),
		"helm": newCLI(0, "-n= --kube-context= --kubeconfig= --namespace=", "list|ls|status|get|history|show|search|version, repo list|ls",
			"-aAdlqr -fmo= --all --all-namespaces --deployed --failed --filter= --max= --output= --pending --revision= --short --version? --versions"),
		"systemctl": newCLI(0, "-alq -npt= --all --failed --full --lines= --no-legend --no-pager --plain --property= --quiet --state= --system --type= --user --value",
			"status|show|cat|is-active|is-enabled|is-failed|is-system-running|list-units|list-unit-files|list-timers|list-sockets|list-dependencies", ""),
		"gh": newCLI(0, "-R= --repo=", "status|search, pr list|view|status|diff|checks, issue|repo|run|release|workflow|gist|label|secret|auth list|view|status",
			`-c -aAbBejHlLqsStu= --archived --assignee= --author= --base= --branch= --color= --comments --commit= --event= --exit-status --head= --job= --jq= --json=
			--label= --language= --limit= --log --log-failed --milestone= --name-only --order= --owner= --patch --required --search= --sort= --state= --status=
			--template= --user= --visibility= --watch --workflow= --yaml`),
	}
})

// These only say which version they are when given nothing but --version.
var versioned = words.NewSet(`node python python3 ruby java php perl cargo rustc gcc g++ clang cmake yarn bun deno uv poetry dotnet aws gcloud az`)

func withSubcommands(c call) effect.Effect {
	if versioned[c.name] && (slices.Equal(c.args, []string{"--version"}) || c.name == "node" && slices.Equal(c.args, []string{"-v"})) {
		return effect.Effect{}
	}
	switch tool := clis()[c.name]; {
	case tool != nil:
		return tool.classify(c)
	case c.name == "aws":
		return aws(c)
	case c.name == "gcloud" || c.name == "az" || c.name == "gsutil":
		return cloud(c)
	}
	return effect.Unclear(shown(c.name) + " is not known to be a read")
}

func (tool *cli) classify(c call) effect.Effect {
	line := tool.global.Parse(c.args)
	name := line.Operand(0)
	if line.Unknown == "" && tool.groups[name] {
		line = tool.global.Parse(line.Operands[1:])
		name += " " + line.Operand(0)
	}
	switch {
	case line.Unknown != "":
	case name == "" && line.Has("--help", "--version"):
		return effect.Effect{}
	case c.name == "gh" && name == "api":
		return ghAPI(call{"gh api", line.Operands[1:]})
	case name == "compose" && tool == clis()["docker"]:
		return clis()["docker-compose"].classify(call{c.name + " compose", line.Operands[1:]})
	case tool.reads[name]:
		return understood(c, tool.local.Parse(line.Operands[1:]))
	}
	return effect.Change(c.String())
}

const awsGlobals = "--debug --no-cli-pager --no-paginate --no-sign-request --color= --endpoint-url= --output= --profile= --query= --region="

var (
	awsOptions = options.New(options.InOrder, awsGlobals)
	// After the operation, a long option is a field of its request. Only an operand can name a file to write.
	awsFields = options.New(0, awsGlobals, "--human-readable --recursive --summarize --with-decryption --*=")
)

func aws(c call) effect.Effect {
	service := awsOptions.Parse(c.args)
	operation := awsOptions.Parse(service.Operands[min(1, len(service.Operands)):])
	if service.Unknown != "" || operation.Unknown != "" || len(operation.Operands) == 0 {
		return effect.Change(c.String())
	}
	verb, object, _ := strings.Cut(operation.Operands[0], "-")
	fields := awsFields.Parse(operation.Operands[1:])
	issuesAccess := strings.Contains(object, "token") || strings.Contains(object, "login") || strings.Contains(object, "credentials")
	saves := len(fields.Operands) > 0 || object == "object"
	if verb == "describe" || verb == "list" || verb == "ls" || verb == "get" && !saves && !issuesAccess {
		return understood(c, fields)
	}
	return effect.Change(c.String())
}

var (
	cloudOptions = options.New(0, `-l -gno= --account= --all --filter= --format= --limit= --location= --name= --output= --project= --query= --quiet
		--region= --regions= --resource-group= --sort-by= --subscription= --zone= --zones=`)
	cloudReads = words.NewSet("list ls describe show")
	// The verb is the first word that names no kind of thing. Any later word may be the name of one.
	cloudNouns = words.NewSet(`account accounts acr addresses aks app artifacts auth backups buckets builds cluster clusters components compute config
		configurations container cosmosdb databases db disk disks dns firewall-rules functionapp functions group iam image images instances jobs keyvault
		logging machine-types managed-zones network networks node-pools nodepool operations organizations projects pubsub regions repositories resource
		revisions role roles run secrets server service-accounts services snapshots sql storage subnets subscriptions topics users versions vm vmss vnet webapp zones`)
)

func cloud(c call) effect.Effect {
	line := cloudOptions.Parse(c.args)
	verb := slices.IndexFunc(line.Operands, func(word string) bool { return !cloudNouns[word] })
	if verb >= 0 && cloudReads[line.Operands[verb]] {
		return understood(c, line)
	}
	return effect.Change(c.String())
}
