// Package yamlfile reads YAML that people type. It ignores the letter case of
// keys, refuses keys that it does not know, and names the line of each fault.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxBytes is the largest file that Parse takes.
const MaxBytes = 1 << 20

// A Node is a value in a file.
type Node struct{ node *yaml.Node }

// A Reader takes in the value of one key.
type Reader func(Node) error

// Fields are the keys that a map may have.
type Fields map[string]Reader

const syntaxHint = `the file must be YAML in UTF-8, indented with plain spaces (no tabs or no-break spaces), and a value with ": " in it needs quotes`

// Parse reads a file with one document. An empty one is an empty map.
func Parse(content []byte) (Node, error) {
	if len(content) > MaxBytes {
		return Node{}, fmt.Errorf("the file is over the limit of %d bytes", MaxBytes)
	}
	root := Node{&yaml.Node{Kind: yaml.MappingNode, Line: 1}}
	for decoder, found := yaml.NewDecoder(bytes.NewReader(content)), false; ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return Node{}, fmt.Errorf("%s; %s", strings.TrimPrefix(err.Error(), "yaml: "), syntaxHint)
		}
		switch n := wrap(doc.Content[0]); {
		case n.IsNull():
		case found:
			return Node{}, n.Errorf("a second document starts here; remove the --- above it")
		default:
			root, found = n, true
		}
	}
}

func wrap(n *yaml.Node) Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return Node{n}
}

// Line returns the line on which the value starts.
func (n Node) Line() int { return n.node.Line }

// IsNull reports whether the value was left empty.
func (n Node) IsNull() bool { return n.node.Tag == "!!null" }

// IsMap reports whether the value is a map.
func (n Node) IsMap() bool { return n.node.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (n Node) IsList() bool { return n.node.Kind == yaml.SequenceNode }

// Errorf returns an error that names the value's line.
func (n Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", n.node.Line, fmt.Errorf(format, args...))
}

func (n Node) want(kind yaml.Kind) error {
	names := map[yaml.Kind]string{yaml.MappingNode: "a map (key: value)", yaml.SequenceNode: "a list (each item after a dash)", yaml.ScalarNode: "a single value"}
	switch {
	case n.node.Kind != kind && !n.IsNull():
		return n.Errorf("found %s where %s belongs", names[n.node.Kind], names[kind])
	case !strings.HasPrefix(n.node.ShortTag(), "!!"), n.node.Anchor != "" && n.IsNull():
		return n.Errorf("YAML takes a leading ! or & for itself; put the value in quotes")
	}
	return nil
}

// Each visits the entries of a map in order.
func (n Node) Each(visit func(key string, value Node) error) error {
	if err := n.want(yaml.MappingNode); err != nil {
		return err
	}
	for pair := range slices.Chunk(n.node.Content, 2) {
		if err := visit(pair[0].Value, wrap(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// Read hands each entry of a map to its field.
func (n Node) Read(fields Fields) error {
	if err := n.want(yaml.MappingNode); err != nil {
		return err
	}
	known, seen := slices.Sorted(maps.Keys(fields)), map[int]bool{}
	for pair := range slices.Chunk(n.node.Content, 2) {
		key := Node{pair[0]}
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, key.node.Value) })
		switch {
		case i < 0:
			return key.Errorf("unknown key %q; the keys here are %s", key.node.Value, strings.Join(known, ", "))
		case seen[i]:
			return key.Errorf("the key %q is given twice; keep one", known[i])
		}
		seen[i] = true
		if err := fields[known[i]](wrap(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// List makes a Reader that visits the items of a list.
func List(visit Reader) Reader {
	return func(n Node) error {
		if err := n.want(yaml.SequenceNode); err != nil {
			return err
		}
		for _, item := range n.node.Content {
			if err := visit(wrap(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

// Scalar makes a Reader that hands a single value to take, as it was typed.
func Scalar(take func(string) error) Reader {
	return func(n Node) error {
		if err := n.want(yaml.ScalarNode); err != nil {
			return err
		}
		if err := take(strings.TrimSpace(n.node.Value)); err != nil {
			return n.Errorf("%w", err)
		}
		return nil
	}
}

// String makes a Reader that stores a single value.
func String(into *string) Reader {
	return Scalar(func(s string) error { *into = s; return nil })
}

// Strings makes a Reader that stores a list of single values, or one alone.
func Strings(into *[]string) Reader {
	item := Scalar(func(s string) error { *into = append(*into, s); return nil })
	return func(n Node) error {
		if n.node.Kind == yaml.ScalarNode && !n.IsNull() {
			return item(n)
		}
		return List(item)(n)
	}
}

// Int makes a Reader that stores a whole number of at least least.
func Int(into *int, least int) Reader {
	return Scalar(func(s string) (err error) {
		if *into, err = strconv.Atoi(s); err != nil || *into < least {
			return fmt.Errorf("%q is not a whole number from %d", s, least)
		}
		return nil
	})
}

// Bool makes a Reader that stores true or false.
func Bool(into *bool) Reader {
	return Scalar(func(s string) (err error) {
		*into, err = ParseBool(s)
		return err
	})
}

// ParseBool reads the ways in which people write true and false.
func ParseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", s)
}
