package profiles

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// Draft returns a profile to start from. It has the writes that declare nothing, and promises no undo for them.
func Draft(server string, catalog *upstream.Catalog) string {
	var reads, recipes, examples strings.Builder
	for _, tool := range catalog.Tools {
		signature := plain.Line(tool.Name + " {" + strings.Join(tool.Parameters, ", ") + "}")
		if tool.Classify(nil).Class == classify.Read {
			fmt.Fprintf(&reads, "#   %s\n", signature)
			continue
		}
		if declared, _ := tool.Declared(); len(declared) > 0 { // a recipe of ours would hide its own
			continue
		}
		name := strconv.QuoteToASCII(tool.Name)
		fmt.Fprintf(&recipes, draftRecipe, signature, name)
		fmt.Fprintf(&examples, draftExample, name)
	}
	return fmt.Sprintf(draftProfile, cmp.Or(reads.String(), "#   (it has none)\n"), strconv.QuoteToASCII(server), &recipes, &examples)
}

const draftProfile = `# For each tool that can be undone, replace "irreversible" with the lines below it, and fill
# in an example. Then run: chronoguard profile test FILE -- SERVER
#
# The server's reads, for state and compare:
%s
version: 1
name: %[2]s
server: %[2]s

recipes:%s
examples:
%s`

const draftRecipe = `
  # %s
  - tools: %s
    irreversible: true
    # state: "server.read('READ', {'id': args.id}).text"
    # expect: args.text
    # undo:
    #   - call: INVERSE
    #     args: {id: args.id, text: before}
`

const draftExample = `  # - call: %s
  #   args: {}
`
