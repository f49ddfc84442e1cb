package install

import (
	"cmp"
	"errors"
	"slices"
)

// A Planner works out what to change in one client's files.
type Planner struct {
	Client
	// Wrapping is the guard to put in, or nil to take guards out.
	Wrapping *Wrapping
	// System is that of the client, as in GOOS. If it is "", it is this one.
	System string
	// HasLogin reports whether chronoguard has a login of its own for a URL.
	HasLogin func(url string) bool
}

// A Finding is a server that has no guard, and why.
type Finding struct{ Server, Why string }

// Plan works out the change to a file of servers, and reads the result back to see that it says what was meant.
func (p Planner) Plan(path string) (Change, error) {
	change, text, err := begin(path)
	if err != nil {
		return change, err
	}
	servers, err := p.servers(text)
	if err != nil {
		return change, err
	}
	var edits []edit
	want := make([][]string, len(servers))
	for i, s := range servers {
		result := p.planServer(text, s, change.IsShared)
		want[i], edits = result.argv, append(edits, result.edits...)
		if result.edits != nil {
			change.Servers = append(change.Servers, s.name)
		}
		if result.why != "" {
			change.Unguarded = append(change.Unguarded, Finding{s.name, result.why})
		}
	}
	text = applyEdits(text, edits)
	change.end(text)
	got, err := p.servers(text)
	if err != nil || !slices.EqualFunc(got, want, func(s server, argv []string) bool { return slices.Equal(s.argv(), argv) }) {
		return change, errors.New("its layout is one that cannot be edited safely; write each command and its args as plain values, or edit it by hand")
	}
	if p.Wrapping != nil && !change.IsEmpty() {
		err = change.protect(p.Wrapping.Flags)
	}
	return change, err
}

// A serverPlan is what becomes of one entry.
type serverPlan struct {
	argv  []string // nil for a remote entry
	edits []edit
	why   string // it stays unguarded
}

func (p Planner) planServer(text string, s server, isShared bool) serverPlan {
	if s.words == nil {
		return p.planRemote(text, s, isShared)
	}
	had := s.argv()
	entry := entryOf(s.name, had)
	entry.IsShared, entry.Env = isShared, s.variables()
	want := entry.Command
	switch {
	case p.Wrapping == nil && entry.IsGuarded && p.remote().wasRemote(s, entry):
		return serverPlan{edits: p.remote().unwrapEdits(text, s)}
	case p.Wrapping != nil && !entry.IsGuarded && isChronoMCP(had):
		return serverPlan{argv: had, why: "ChronoMCP guards it, and two gates would ask twice; put `chronoguard guard` in the place of `chronomcp guard`"}
	case p.Wrapping != nil:
		want = p.Wrapping.Wrap(entry)
	}
	if len(want) == 0 || slices.Equal(want, had) {
		return serverPlan{argv: had}
	}
	return serverPlan{argv: want, edits: s.edits(text, want)}
}

func isChronoMCP(argv []string) bool {
	at := slices.Index(argv, "guard")
	return at > 0 && isProgram(argv[at-1], "chronomcp")
}

func (p Planner) planRemote(text string, s server, isShared bool) serverPlan {
	if p.Wrapping == nil {
		return serverPlan{}
	}
	flags, why := p.remote().flagsFor(s, p.HasLogin)
	if why != "" {
		return serverPlan{why: why}
	}
	argv := p.Wrapping.Wrap(Entry{Name: s.name, Flags: flags, IsShared: isShared})
	return serverPlan{argv: argv, edits: p.remote().wrapEdits(text, s, argv)}
}

// Survey returns the entries of a file that have a guard, and a finding for each of the others.
func (p Planner) Survey(path string) (guarded []Entry, unguarded []Finding, err error) {
	change, text, err := begin(path)
	if err != nil {
		return nil, nil, err
	}
	servers, err := p.servers(text)
	p.Wrapping = &Wrapping{}
	for _, s := range servers {
		if s.words != nil && entryOf(s.name, s.argv()).IsGuarded {
			guarded = append(guarded, entryOf(s.name, s.argv()))
			continue
		}
		why := p.planServer(text, s, change.IsShared).why
		unguarded = append(unguarded, Finding{s.name, cmp.Or(why, "run `chronoguard install "+p.Name+"`")})
	}
	return guarded, unguarded, err
}

// Foreign returns the servers that plugins and extensions bring. Their files are replaced at each update, so they are not edited.
func (p Planner) Foreign() (found []Finding) {
	for _, path := range existing(p.Servers.Foreign) {
		_, unguarded, _ := p.Survey(path) // what the client cannot read either brings no server
		for _, finding := range unguarded {
			found = append(found, Finding{finding.Server, "it comes with " + path + "; `chronoguard install " + p.Name + " --hooks` sees its calls"})
		}
	}
	return found
}
