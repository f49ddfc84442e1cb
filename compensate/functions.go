package compensate

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/chronoguard/chronoguard/internal/lang/expr"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

var env = expr.NewEnv(func() []cel.EnvOption {
	dyn, str := cel.DynType, cel.StringType
	function := func(name string, result *cel.Type, args []*cel.Type, do func(args ...ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name+"_overload", args, result, cel.FunctionBinding(do)))
	}
	text := func(name string, do func(string) ref.Val) cel.EnvOption {
		return function(name, dyn, []*cel.Type{str}, func(args ...ref.Val) ref.Val { return do(stringOf(args[0])) })
	}
	read := cel.FunctionBinding(func(args ...ref.Val) ref.Val { return args[0].(*server).read(args[1:]) })
	attempt := cel.FunctionBinding(func(args ...ref.Val) ref.Val { return args[0].(*server).attempt(args[1], args[2]) })
	options := []cel.EnvOption{
		cel.Variable("server", serverType), cel.Variable("tool", str), cel.Variable("op", str),
		cel.Function("read",
			cel.MemberOverload("read_or_fail", []*cel.Type{serverType, str, dyn}, dyn, read),
			cel.MemberOverload("read_or_null", []*cel.Type{serverType, str, dyn, str}, dyn, read)),
		cel.Function("attempt", cel.MemberOverload("attempt", []*cel.Type{serverType, str, dyn}, dyn, attempt)),
		text("fromJSON", expr.FromJSON),
		text("fromYAML", fromYAML),
		text("fail", func(why string) ref.Val { return types.WrapErr(refusal(why)) }),
		text("digest", func(s string) ref.Val { return types.String(ident.Digest(s)) }),
		text("dirname", func(s string) ref.Val { return types.String(path.Dir(slashes(s))) }),
		text("basename", func(s string) ref.Val { return types.String(path.Base(slashes(s))) }),
		text("ancestors", ancestors),
		text("fileURLPath", fileURLPath),
		function("resolvePath", str, []*cel.Type{str, str}, resolvePath),
		cel.Function("applyEdits",
			cel.Overload("apply_edits_or_fail", []*cel.Type{str, dyn}, str, cel.FunctionBinding(applyEdits)),
			cel.Overload("apply_edits_or_else", []*cel.Type{str, dyn, dyn}, dyn, cel.FunctionBinding(applyEdits))),
		function("listOf", dyn, []*cel.Type{dyn}, func(args ...ref.Val) ref.Val { return expr.List(expr.Items(args[0])) }),
		function("sorted", dyn, []*cel.Type{dyn}, func(args ...ref.Val) ref.Val { return sorted(args[0]) }),
		function("without", dyn, []*cel.Type{dyn, dyn}, without),
		function("toJSON", str, []*cel.Type{dyn}, toJSON),
		function("inOrder", dyn, []*cel.Type{dyn}, func(args ...ref.Val) ref.Val { return expr.InOrder(args[0]) }),
		function("merged", dyn, []*cel.Type{dyn, dyn}, merged),
		function("omit", dyn, []*cel.Type{dyn, dyn}, omit),
		function("mergePatch", dyn, []*cel.Type{dyn, dyn}, func(args ...ref.Val) ref.Val { return mergePatch(args[0], args[1]) }),
	}
	for _, name := range []string{"args", "my", "before", "after", "result", "item"} {
		options = append(options, cel.Variable(name, dyn))
	}
	return options
})

func stringOf(v ref.Val) string {
	s, _ := v.(types.String) // the declarations above have checked the type
	return string(s)
}

var drive = regexp.MustCompile(`^[A-Za-z]:[\\/]`)

// slashes writes a Windows path with forward slashes, which its servers take too.
func slashes(p string) string {
	if drive.MatchString(p) {
		return strings.ReplaceAll(p, `\`, "/")
	}
	return p
}

func resolvePath(args ...ref.Val) ref.Val {
	base, p := slashes(stringOf(args[0])), slashes(stringOf(args[1]))
	if !path.IsAbs(p) && !drive.MatchString(p) && p != "~" && !strings.HasPrefix(p, "~/") {
		p = slashes(base + "/" + p)
	}
	return types.String(path.Clean(p))
}

func ancestors(p string) ref.Val {
	var all []string
	for p = slashes(p); p != "/" && p != "."; p = path.Dir(p) {
		all = append(all, p)
	}
	slices.Reverse(all)
	return expr.Strings(all)
}

func fileURLPath(raw string) ref.Val {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "file" {
		return types.NewErr("%q is not a file URL", raw)
	}
	if rest := strings.TrimPrefix(u.Path, "/"); drive.MatchString(rest) {
		return types.String(rest)
	}
	return types.String(u.Path)
}

// sorted orders any list by the JSON of its items, for state whose order means nothing.
func sorted(v ref.Val) ref.Val {
	var texts []string
	for _, item := range expr.Items(v) {
		text, err := expr.ToJSON(item)
		if err != nil {
			return types.WrapErr(err)
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	return expr.FromJSON("[" + strings.Join(texts, ",") + "]")
}

func without(args ...ref.Val) ref.Val {
	key := func(v ref.Val) string { text, _ := expr.ToJSON(v); return text } // state has been JSON before
	drop := map[string]bool{}
	for _, item := range expr.Items(args[1]) {
		drop[key(item)] = true
	}
	return expr.List(slices.DeleteFunc(expr.Items(args[0]), func(item ref.Val) bool { return drop[key(item)] }))
}
