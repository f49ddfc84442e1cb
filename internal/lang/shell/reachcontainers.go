package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file recognises the commands that build and start containers on this machine, which lose nothing.
// An option that is not in a table here may reach further, as --privileged and --push do.

var (
	containerTools = words.NewSet("docker podman nerdctl docker-compose podman-compose")

	composeOptions = inOrder("-fp= --ansi= --env-file= --file= --profile= --progress= --project-directory= --project-name=")
	// composeTasks keep every volume. `down -v` and `up -V` are known as destructive before this is asked.
	composeTasks = words.NewSet("up build create start restart stop down pull pause unpause wait watch")

	imageBuildOptions = options.New(0, `-q -ft= --build-arg= --cache-from= --file= --force-rm --label= --load --network= --no-cache --platform=
		--progress= --pull? --quiet --rm? --secret= --tag= --target=`)
	containerRunOptions = inOrder(`-dPiTt -v|--volume= -ehlmpuw= --add-host= --build --cpus= --detach --env= --env-file= --expose= --health-cmd= --health-interval=
		--health-retries= --health-timeout= --hostname= --init --interactive --label= --link= --memory= --name= --net= --network= --no-deps --no-TTY
		--platform= --publish= --pull= --read-only --restart= --rm --service-ports --shm-size= --tmpfs= --tty --user= --workdir=`)

	localContexts = words.NewSet("default desktop-linux desktop-windows colima orbstack rancher-desktop rootless podman")
)

// container follows such a command. It reports false for one that may do more.
func (t *tracer) container(c call, level effect.Level) bool {
	aimsAtProduction := slices.ContainsFunc(words.Split(c.String()), func(word string) bool { return word == "prod" || word == "production" })
	if level == effect.Destroys && !slices.Contains(c.args, "exec") || aimsAtProduction || !t.isEngineLocal() {
		return false
	}
	args := c.args
	if strings.HasSuffix(c.name, "-compose") {
		args = append([]string{"compose"}, args...)
	}
	if len(args) > 1 && (args[0] == "container" || args[0] == "image" || args[0] == "buildx") {
		args = args[1:]
	}
	if len(args) == 0 || !t.containerTask(args[0], args[1:]) || level == effect.Destroys {
		return false
	}
	t.RunsProgram = true
	if !slices.Contains(args, "exec") {
		t.Stays = append(t.Stays, plain.Clip(c.String(), 60))
	}
	return true
}

func (t *tracer) containerTask(task string, args []string) bool {
	switch task {
	case "build":
		return imageBuildOptions.Parse(args).Unknown == ""
	case "pull", "start", "restart", "wait":
		return true
	case "network", "volume":
		return len(args) > 0 && args[0] == "create"
	case "run", "create":
		return t.runInContainer(containerRunOptions.Parse(args), false)
	case "exec":
		return t.runInContainer(containerRunOptions.Parse(args), true)
	case "compose":
		line := composeOptions.Parse(args)
		if line.Unknown != "" || len(line.Operands) == 0 {
			return false
		}
		if task = line.Operands[0]; task == "exec" || task == "run" {
			run := containerRunOptions.Parse(line.Operands[1:])
			return !sends(run.Operand(0)) && t.runInContainer(run, true) // a service may be named for its task, as migrate is
		}
		return composeTasks[task] && !arguments(line.Operands).mention("", "push") && !slices.ContainsFunc(withoutOptions(line.Operands), sends)
	}
	return false
}

// runInContainer takes a line whose first operand is an image or a container. hasData is set if that may hold the only copy of something.
func (t *tracer) runInContainer(line options.Line, hasData bool) bool {
	if line.Unknown != "" || len(line.Operands) == 0 {
		return false
	}
	for _, mount := range line.Values("-v") {
		source, rest, hasSource := strings.Cut(mount, ":")
		switch {
		case strings.HasSuffix(source, ".sock"): // whoever reaches the engine can do anything
			return false
		case !hasSource || strings.HasSuffix(rest, ":ro"):
		case strings.ContainsAny(source, "/."+computed):
			t.write(Path{Name: source, Follows: true})
		default:
			hasData = true
		}
	}
	inner := line.Operands[1:]
	if len(inner) == 0 || strings.HasPrefix(inner[0], "-") { // it starts what the image is for
		return true
	}
	reach := t.reachInContainer(inner)
	if reach.Outside != "" {
		t.beyond(newCall(inner), reach.Why)
	}
	writesFile := slices.ContainsFunc(reach.Writes, func(p Path) bool { return p.Name != containerFolder+"/." })
	return reach.Outside+reach.Unbounded+reach.Unresolved == "" && reach.Destroys == nil && reach.Signals == nil && (!hasData || !writesFile)
}

// containerFolder stands for the working folder in a container.
const containerFolder = "/in a container"

func (t *tracer) reachInContainer(argv []string) Reach {
	inner := *t
	inner.Reach = Reach{}
	inner.listsDatabases = false // nothing shows which database a container's names lead to
	inner.dirs = values{containerFolder}
	inner.texts.mayAllHaveChanged = true // its files are not this machine's
	inner.command(argv, "")
	return inner.Reach
}

// isEngineLocal reports whether no variable and no context leads to another machine's engine.
func (t *tracer) isEngineLocal() bool {
	for _, name := range []string{"DOCKER_HOST", "CONTAINER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"} {
		if t.variables[name] != nil {
			return false
		}
	}
	for _, name := range []string{"DOCKER_HOST", "CONTAINER_HOST"} {
		if host := os.Getenv(name); host != "" && !strings.HasPrefix(host, "unix:") && !strings.HasPrefix(host, "npipe:") {
			return false
		}
	}
	// https://docs.docker.com/engine/manage-resources/contexts/
	config, _ := files.ReadText(filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), files.ExpandHome("~/.docker")), "config.json")) // most have no context
	return localContexts[cmp.Or(os.Getenv("DOCKER_CONTEXT"), gjson.Get(config, "currentContext").Str, "default")]
}
