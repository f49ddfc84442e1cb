package redact

import (
	"strings"
	"sync"
)

// tokenStarts lists how the tokens of well-known services begin, by the least
// number of characters that follow. The makers document these prefixes so that
// scanners such as gitleaks can find their tokens.
var tokenStarts = map[int]string{
	8:  `xoxa- xoxb- xoxc- xoxd- xoxe- xoxe.xox xoxo- xoxp- xoxr- xoxs- xapp- sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_`,
	16: `sk- AKIA ASIA ABIA ACCA LTAI sm_aat_ sm_pat_ sm_sat_ sb_secret_ FLWSECK`,
	20: `ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glptt- glcbt- gloas- glsoat- glagent- glft- glffct- glimt- GR1348941
		npm_ hf_ whsec_ sbp_ ntn_ ya29. GOCSPX- dckr_pat_ tskey- hvs. hvb. sq0atp- sq0csp- re_ xai- tvly- figd_ ATBB`,
	30: `AIza dop_v1_ doo_v1_ dor_v1_ shpat_ shpca_ shppa_ shpss_ glc_ glsa_ lin_api_ pplx- gsk_ r8_ dapi pul- pnu_ PMAK- dp.pt. dp.st.
		pscale_tkn_ pscale_pw_ pscale_oauth_ rubygems_ sntryu_ sntrys_ sgp_ sha256~ fo1_ fm2_ fm1a_ fm1r_ HRKU- api_org_ p8e- nfp_ napi_
		secret_ key- pcsk_ lsv2_ shippo_live_ shippo_test_ NRAK- EZAK EZTK dt0c01.`,
	50: `SG. pypi- xkeysib- AGE-SECRET-KEY-1 ops_eyJ AKCp cmVmd ABSK bedrock-api-key- ATATT EAAA EAAC EAAM CLOJARS_ rdme_ eyJrIjoi
		LS0tLS1CRUdJTiB`,
}

type tokenStart struct {
	prefix string
	least  int
}

// startsByLetter spares most words a look at the whole list.
var startsByLetter = sync.OnceValue(func() (table [128][]tokenStart) {
	for least, prefixes := range tokenStarts {
		for prefix := range strings.FieldsSeq(prefixes) {
			table[prefix[0]] = append(table[prefix[0]], tokenStart{prefix, least})
		}
	}
	return table
})

func isTokenByte(c byte) bool { return isNameByte(c) || c == '~' }

func isBase64Byte(c byte) bool { return isTokenByte(c) || c == '+' || c == '/' || c == '=' }

// findTokens finds the words that are secrets by their shape alone.
func findTokens(l *line) {
	text := l.text
	for at := 0; at < len(text); {
		if !isLetter(text[at]) && !isDigit(text[at]) {
			at++
			continue
		}
		if at > 0 && text[at-1] == '\\' && text[at] == 'n' { // a line break inside a quoted string
			at++
			continue
		}
		end := skip(text, at, isTokenByte)
		word := strings.TrimRight(text[at:end], ".")
		switch found, long := isToken(word); {
		case found && long: // the long ones may be base64
			end = skip(text, end, isBase64Byte)
			l.hide(at, end)
		case found:
			l.hide(at, at+len(word))
		}
		at = end
	}
}

func isToken(word string) (found, long bool) {
	if len(word) < 13 {
		return false, false
	}
	if isJWT(word) || strings.Contains(word, ".atlasv1.") || len(word) >= 37 && strings.Contains(word[:7], "Q~") {
		return true, false
	}
	for _, start := range startsByLetter()[word[0]] {
		rest, matches := strings.CutPrefix(word, start.prefix)
		if matches && len(rest) >= start.least && (start.least < 16 || isRandom(rest)) {
			return true, start.least >= 50
		}
	}
	return false, false
}

func isJWT(word string) bool {
	return strings.HasPrefix(word, "eyJ") && strings.Count(word, ".") >= 2
}

// isRandom tells a token from a name such as npm_config_global_prefix, which
// is short words with separators between them.
func isRandom(text string) bool {
	longest := 0
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '_' || r == '-' || r == '.' }) {
		longest = max(longest, len(part))
	}
	mixed := text != strings.ToLower(text) && text != strings.ToUpper(text)
	return longest >= 16 || longest >= 8 && mixed && strings.ContainsAny(text, "0123456789")
}
