package classify

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

func (t *Tool) byName() Verdict {
	v, doubt := byVerb(t.words)
	if v.Class == "" {
		return Verdict{Mutating, "nothing says what it does, and unknown tools count as writes"}
	}
	if v.Class != Read {
		return v
	}
	if t.job.runsSQL && t.job.database && !slices.Contains(t.words, "read") && !slices.Contains(t.words, "select") {
		return Verdict{Mutating, "it runs a statement that could write"}
	}
	t.schema.ForEach(func(key, _ gjson.Result) bool {
		if name := squash(key.Str); guardArguments[name] || doubt[name] {
			v = verdict(Mutating, "it takes %q, as writes do", key.Str)
		}
		return v.Class == Read
	})
	return v
}

// byVerb finds the verb among a name's words, and returns no class if there is
// none. For a read that rests on weak evidence, it also returns the arguments
// that would make the tool a write.
func byVerb(name []string) (v Verdict, doubt words.Set) {
	read, write := -1, Verdict{}
	for i, word := range name {
		joined := i > 0 && conjunctions[name[i-1]]
		class, alwaysVerb := writeVerb(word)
		switch {
		case class == "" && readVerbs[word] && read < 0 && (i == 0 || !prepositions[name[i-1]]) && !otherSense(name, i):
			read = i
		case class == "" && joined && read == i-2 && !readVerbs[word] && !readNouns[word]:
			write = write.worse(verdict(Mutating, "its name joins a read to %q", word))
		case class == "":
		case write.Class != "" && !joined && (!alwaysVerb || class != Destructive || makers[name[0]]):
			// the object of the verb before it, as in create_delete_marker
		case alwaysVerb || joined || read < 0 || i == len(name)-1 && alsoNouns[name[read]] && i == read+1:
			write = write.worse(verdict(weigh(class, word, name[i+1:], name), "its name says %q", word))
		}
	}
	switch {
	case write.Class != "" && !nounThenRead(name):
		return write, nil
	case read > 0 && alsoNouns[name[read]] && looksLikeVerb(name[0]) && !thingsLikeVerbs[name[0]]:
		return verdict(Mutating, "its name starts with %q, which may be its verb", name[0]), nil
	case read > 0 && alsoNouns[name[read]] && isObject(name, read):
		return Verdict{}, nil
	case read >= 0 && weakReads[name[read]]:
		return verdict(Read, "its name says %q", name[read]), payloadArguments
	case read > 0: // the first word may name a product, or be a verb that we do not know
		return verdict(Read, "its name says %q", name[read]), contentArguments
	case read == 0:
		return verdict(Read, "its name says %q", name[read]), nil
	case len(name) > 0 && readNouns[name[len(name)-1]] && !prepositions.Any(name) && !slices.ContainsFunc(name[:len(name)-1], looksLikeVerb):
		return verdict(Read, "its name asks for %q", name[len(name)-1]), payloadArguments
	case strings.Contains(strings.Join(name, ""), "whoami"):
		return Verdict{Read, "its name asks who is calling"}, nil
	}
	return Verdict{}, nil
}

// writeVerb returns the class of a verb, and whether the word is never a noun.
func writeVerb(word string) (class Class, alwaysVerb bool) {
	switch {
	case destroyVerbs[word]:
		return Destructive, true
	case destroyOrNoun[word]:
		return Destructive, false
	case changeVerbs[word]:
		return Mutating, true
	case changeOrNoun[word]:
		return Mutating, false
	}
	for _, prefix := range []string{"un", "re", "de"} {
		if stem, ok := strings.CutPrefix(word, prefix); ok && (changeVerbs[stem] || changeOrNoun[stem]) && !falseFriends[word] {
			return Mutating, false
		}
	}
	return "", false
}

// weigh settles the verbs whose harm depends on their object.
func weigh(class Class, verb string, rest, name []string) Class {
	switch {
	case verb == "remove" && slices.Contains(rest, "from") && groups.Any(rest), verb == "remove" && links.Any(name):
		return Mutating // a link that can be made again
	case verb == "drop" && (slices.Contains(name, "browser") || slices.Contains(name, "drag")):
		return Mutating
	}
	return class
}

// nounThenRead recognises names such as workflow_run_get and merge_request_list,
// in which the only words that could be write verbs name the thing read.
func nounThenRead(name []string) bool {
	last := name[len(name)-1]
	// A last "read" can be a state, as in email_read, but a pull request has no such state.
	if last != "get" && last != "list" && last != "describe" && (last != "read" || !slices.Contains(name, "request")) {
		return false
	}
	for _, word := range name[:len(name)-1] {
		if class, _ := writeVerb(word); class != "" && !thingsListed[word] || conjunctions[word] || prepositions[word] {
			return false
		}
	}
	return true
}

// otherSense recognises a read verb that does not read: check_in, or a "show"
// deep in a name, which switches a part of some display on.
func otherSense(name []string, i int) bool {
	if i == len(name)-1 {
		return false
	}
	return name[i] == "check" && slices.Contains([]string{"in", "out", "off", "item"}, name[i+1]) || name[i] == "show" && i > 1
}

// isObject reports whether a word deep in a name is more likely what an unknown
// first word acts on than the verb, as in keep_in_watch_list and tune_vector_search_index.
func isObject(name []string, i int) bool {
	isLast := i == len(name)-1
	if prepositions.Any(name[:i]) || slices.Contains(name[:i], "in") {
		return true
	}
	return !isLast && compoundEnds[name[i+1]] || isLast && i > 1 && name[i] == "view"
}

func looksLikeVerb(word string) bool {
	return strings.HasSuffix(word, "ize") || strings.HasSuffix(word, "ise") || len(word) > 7 && strings.HasSuffix(word, "ate") ||
		strings.HasSuffix(word, "ify") && !falseFriends[word] || word == "log"
}

// squash makes dry_run, dryRun and dry-run the same name.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(strings.ToUpper(name)))
}

// byAction classes the value of an argument that chooses what a tool does.
func byAction(key, value string) Verdict {
	v, _ := byVerb(words.Split(value))
	if v.Class == "" {
		return v
	}
	return verdict(v.Class, "its %s is %q", key, value)
}
