package classify

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// A job is what a tool's name says that it does with text in its arguments.
type job struct {
	runsSQL, runsShell, sendsHTTP, aggregates bool // it does that and nothing else
	database                                  bool // a "query" is a statement
	searches                                  bool // a "query" is a phrase
	handlesText                               bool // it stores or examines text, and does not run it
}

var (
	runVerbs  = words.NewSet("execute exec run query read select call start send make do")
	sqlWords  = words.NewSet("sql query statement statements queries")
	databases = words.NewSet(`sql db database postgres postgresql pg psql mysql mariadb sqlite duckdb mssql clickhouse snowflake
		bigquery redshift supabase neon d1 turso statement select cypher graphql`)
	shellWords = words.NewSet("shell bash sh zsh terminal command commands cmd exec process ssh cli aws")
	shellAside = words.NewSet("run execute call start local remote system pod pods container docker kubectl k8s in tool mcp os linux")
	httpWords  = words.NewSet("http https api rest curl request fetch")
	moreToIt   = words.NewSet("saved scheduled stored async file csv job migration report alert powershell")
	textVerbs  = words.NewSet(`create save add store schedule update edit set register remember post comment draft
		validate format lint parse translate convert generate suggest`)
	searchWords = words.NewSet("search find lookup grep ask docs documentation")

	sqlArguments   = words.NewSet("sql sqlquery sqlstatement sqlstatements statement statements stmt sqltext ddl")
	queryArguments = words.NewSet("query queries q querytext querystring cypher")
	shellArguments = words.NewSet("command commands cmd commandline clicommand shellcommand script")
	// What a shell tool can take besides the command without changing what it does.
	shellSettings = words.NewSet(`cwd dir directory workdir workingdir workingdirectory path timeout timeoutms timeoutseconds
		description explanation reason background isbackground runinbackground name namespace container host maxresults args arguments argv`)
	// These hold further words of a command.
	wordArguments = words.NewSet("args arguments argv")
	// These hold further arguments of a call.
	settingsArguments = words.NewSet("options opts settings config params parameters output")
)

func jobOf(name []string) job {
	only := func(subject words.Set) bool {
		return subject.Any(name) && !slices.ContainsFunc(name, func(word string) bool {
			class, _ := writeVerb(word)
			other := class != "" || readVerbs[word] || readNouns[word] || conjunctions[word] || prepositions[word] || moreToIt[word]
			return other && !runVerbs[word] && !subject[word]
		})
	}
	within := func(sets ...words.Set) bool {
		return !slices.ContainsFunc(name, func(word string) bool {
			return !slices.ContainsFunc(sets, func(set words.Set) bool { return set[word] })
		})
	}
	return job{
		runsSQL:     only(sqlWords) && !slices.Contains(name, "send") || only(databases) && runVerbs.Any(name) && within(databases, runVerbs),
		runsShell:   shellWords.Any(name) && within(shellWords, shellAside) || len(name) == 1 && shellAside[name[0]],
		sendsHTTP:   only(httpWords) && !slices.Contains(name, "pull"),
		aggregates:  slices.Contains(name, "aggregate") && only(words.Set{"aggregate": true}),
		database:    databases.Any(name) || within(sqlWords, runVerbs),
		searches:    searchWords.Any(name),
		handlesText: textVerbs.Any(name) && !slices.ContainsFunc(name, func(w string) bool { return w == "execute" || w == "run" || w == "exec" }),
	}
}

// A finding is what the arguments say. It decides the class if it covers all
// that the tool does; otherwise it can only raise it.
type finding struct {
	Verdict
	decides bool
}

func (t *Tool) byArguments(args gjson.Result) finding {
	var all finding
	unexplained := false
	if !args.IsObject() {
		return all
	}
	args.ForEach(func(key, value gjson.Result) bool {
		f := t.byArgument(key.Str, value, args)
		all.Verdict, all.decides = all.worse(f.Verdict), all.decides || f.decides
		if t.job.runsShell && f.Class == "" && given(value) && !shellSettings[squash(key.Str)] {
			unexplained = true // env, stdin or another interpreter could change what the command does
		}
		return true
	})
	all.decides = all.decides && !unexplained
	return all
}

func (t *Tool) byArgument(key string, value, args gjson.Result) finding {
	name := squash(key)
	switch {
	case !given(value):
	case t.savesTo(key, value, t.schema):
		return finding{Verdict: verdict(Mutating, "its argument %q makes it write", key)}
	case value.IsObject() && settingsArguments[name] && t.nestedOutput(key, value) != "":
		return finding{Verdict: verdict(Mutating, "its argument %q makes it write", t.nestedOutput(key, value))}
	case removeArguments[name] && value.Type == gjson.True:
		return finding{Verdict: verdict(Destructive, "its argument %q is set", key)}
	case t.job.handlesText && !actionArguments[name]:
	case sqlArguments[name] || queryArguments[name]:
		return t.byStatement(key, value)
	case shellArguments[name]:
		return t.byCommand(name, value, furtherWords(args))
	case name == "pipeline":
		return finding{byPipeline(value), t.job.aggregates && value.IsArray()}
	case actionArguments[name] && value.Type == gjson.String:
		return t.byChoice(key, value.Str, args)
	}
	return finding{}
}

func given(value gjson.Result) bool {
	return value.Type != gjson.Null && value.Type != gjson.False && value.Raw != `""` && value.Raw != "{}" && value.Raw != "[]"
}

func fromEffect(e effect.Effect) Verdict {
	return Verdict{[...]Class{effect.Reads: Read, effect.Changes: Mutating, effect.Destroys: Destructive}[e.Level], e.Reason}
}

func (t *Tool) byStatement(key string, value gjson.Result) (f finding) {
	explicit := sqlArguments[squash(key)]
	described := strings.Contains(t.schema.Get(gjson.Escape(key)+".description").Str, "SQL")
	if t.job.searches && !explicit && !described {
		return f
	}
	f.decides = t.job.runsSQL && (explicit || described || t.job.database)
	for _, item := range value.Array() {
		if item.IsObject() {
			item = item.Get("sql")
		}
		switch {
		case item.Type != gjson.String:
			f.decides = false
		case explicit && (t.job.runsSQL || squash(key) != "statement"), (described || t.job.database) && sql.Resembles(item.Str), sql.PlainlyWrites(item.Str):
			f.Verdict = f.worse(fromEffect(sql.Classify(item.Str)))
		default:
			f.Verdict, f.decides = f.worse(byOtherQuery(item.Str)), false
		}
	}
	return f
}

// byOtherQuery finds the writes of GraphQL, Cypher and the MongoDB shell. It never finds a read.
func byOtherQuery(text string) Verdict {
	fields := strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return (r < 'A' || r > 'Z') && r != '_' })
	switch {
	case len(fields) == 0:
	case strings.HasPrefix(text, "db.") && mongoRemoves.Any(fields):
		return Verdict{Destructive, "a MongoDB command that removes data"}
	case strings.HasPrefix(text, "db.") && mongoWrites.Any(fields):
		return Verdict{Mutating, "a MongoDB command that writes"}
	case fields[0] == "MUTATION" && strings.Contains(text, "{"):
		return Verdict{Mutating, "a GraphQL mutation"}
	case fields[0] != "MATCH" && fields[0] != "MERGE" && fields[0] != "UNWIND" || !strings.Contains(text, "("):
	case slices.Contains(fields, "DELETE"):
		return Verdict{Destructive, "Cypher with DELETE"}
	case cypherWrites.Any(fields):
		return verdict(Mutating, "Cypher with %s", cypherWrites.First(fields))
	}
	return Verdict{}
}

var (
	cypherWrites = words.NewSet("CREATE MERGE SET REMOVE")
	mongoRemoves = words.NewSet("DELETEONE DELETEMANY REMOVE DROP DROPDATABASE DROPINDEX DROPINDEXES FINDONEANDDELETE")
	mongoWrites  = words.NewSet(`INSERT INSERTONE INSERTMANY UPDATE UPDATEONE UPDATEMANY REPLACEONE BULKWRITE FINDANDMODIFY
		FINDONEANDUPDATE FINDONEANDREPLACE CREATEINDEX CREATECOLLECTION RENAMECOLLECTION`)
)

// furtherWords returns the words of a command that are given apart from it.
func furtherWords(args gjson.Result) (all []string) {
	args.ForEach(func(key, value gjson.Result) bool {
		if wordArguments[squash(key.Str)] {
			all = append(all, texts(value)...)
		}
		return true
	})
	return all
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}

func (t *Tool) byCommand(name string, value gjson.Result, further []string) finding {
	var e effect.Effect
	switch {
	case name == "script" && !t.job.runsShell, t.job.searches:
		return finding{}
	case value.IsArray() && name != "commands":
		e = shell.ClassifyArgv(append(texts(value), further...))
	case len(further) > 0:
		e = shell.ClassifyWithArgs(strings.Join(texts(value), "\n"), further)
	default:
		e = shell.Classify(strings.Join(texts(value), "\n"))
	}
	if !t.job.runsShell && e.Unknown {
		// It may be no shell command at all, but the name of an action.
		return finding{Verdict: byAction(name, firstWord(value.String()))}
	}
	return finding{fromEffect(e), t.job.runsShell}
}

func firstWord(s string) string {
	word, _, _ := strings.Cut(strings.TrimSpace(s), " ")
	return word
}

func (t *Tool) byChoice(key, value string, args gjson.Result) finding {
	addressed := args.Get("url").Exists() || args.Get("path").Exists() || args.Get("endpoint").Exists() || args.Get("uri").Exists()
	if !t.job.sendsHTTP || !addressed || !strings.HasSuffix(squash(key), "method") {
		return finding{Verdict: byAction(key, value)}
	}
	method := strings.ToUpper(value)
	switch {
	case method == "DELETE":
		return finding{Verdict{Destructive, "HTTP DELETE"}, true}
	case method != "GET" && method != "HEAD" && method != "OPTIONS":
		return finding{Verdict: verdict(Mutating, "HTTP %s", method)}
	case strings.Contains(strings.ToLower(args.Raw), "method-override") || strings.Contains(args.Raw, "_method="):
		return finding{Verdict: Verdict{Mutating, "the HTTP method is overridden"}}
	}
	return finding{verdict(Read, "HTTP %s", method), true}
}

// byPipeline looks for the stages of a MongoDB pipeline that write. They are
// allowed only at its top level.
func byPipeline(pipeline gjson.Result) Verdict {
	if pipeline.Type == gjson.String {
		pipeline = gjson.Parse(pipeline.Str)
	}
	v := Verdict{Read, "a pipeline with no stage that writes"}
	for _, stage := range pipeline.Array() {
		if stage.Type == gjson.String {
			stage = gjson.Parse(stage.Str)
		}
		stage.ForEach(func(key, _ gjson.Result) bool {
			switch key.Str {
			case "$out":
				v = v.worse(Verdict{Destructive, "the stage $out replaces a collection"})
			case "$merge":
				v = v.worse(Verdict{Mutating, "the stage $merge writes to a collection"})
			}
			return true
		})
	}
	return v
}
