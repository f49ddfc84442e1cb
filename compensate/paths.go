package compensate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/mcp/declared"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// resolve returns the JSON at a path such as $.output.structuredContent.id, as
// it was written. Null counts as missing: a delete with a null id may delete everything.
func resolve(path string, input, output []byte) (string, error) {
	if !declared.Path.MatchString(path) {
		return "", fmt.Errorf("%q is not a path", path)
	}
	keys := strings.Split(path, ".")
	value := gjson.ParseBytes(input)
	if keys[1] == "output" {
		value = gjson.ParseBytes(output)
	}
	for _, key := range keys[2:] {
		if !value.IsObject() {
			value = gjson.Result{}
		}
		value = value.Get(key)
	}
	if value.Type == gjson.Null {
		return "", fmt.Errorf("%s has no value", path)
	}
	return value.Raw, nil
}

func mapArguments(paths map[string]string, input, output []byte) (string, error) {
	var members []string
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		value, err := resolve(paths[name], input, output)
		if err != nil {
			return "", err
		}
		members = append(members, rawjson.Quote(name)+":"+value)
	}
	return "{" + strings.Join(members, ",") + "}", nil
}

// lintPath follows a path through a tool's schemas as far as they list properties.
func lintPath(path string, definition []byte) string {
	keys := strings.Split(path, ".")[1:]
	schema := gjson.GetBytes(definition, "inputSchema")
	if keys[0] == "output" {
		if !slices.Contains([]string{"structuredContent", "content", "_meta", "isError"}, keys[1]) {
			return fmt.Sprintf("%s is not in a tool result; did you mean $.output.structuredContent.%s?", path, keys[1])
		}
		if keys = keys[1:]; keys[0] != "structuredContent" {
			return ""
		}
		schema = gjson.GetBytes(definition, "outputSchema")
	}
	for _, key := range keys[1:] {
		properties := schema.Get("properties")
		if schema = properties.Get(key); len(properties.Map()) > 0 && !schema.Exists() {
			return fmt.Sprintf("%s names %q, which the tool's schema does not have", path, key)
		}
	}
	return ""
}
