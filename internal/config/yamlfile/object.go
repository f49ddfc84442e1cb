package yamlfile

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Object returns a map of plain values as JSON.
func (n Node) Object() ([]byte, error) {
	if err := n.want(yaml.MappingNode); err != nil {
		return nil, err
	}
	datesAsText(n.node)
	members := map[string]any{}
	if err := n.node.Decode(&members); err != nil {
		return nil, n.Errorf("%v", err)
	}
	object, err := json.Marshal(members)
	if err != nil {
		return nil, n.Errorf("it cannot be written as JSON; put its keys in quotes (%v)", err)
	}
	return object, nil
}

// Documents returns the documents of a YAML text as a JSON list. Empty ones are left out.
func Documents(text string) ([]byte, error) {
	documents := []any{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var node yaml.Node
		switch err := decoder.Decode(&node); {
		case errors.Is(err, io.EOF):
			return json.Marshal(documents)
		case err != nil:
			return nil, err
		}
		datesAsText(&node)
		var document any
		if err := node.Decode(&document); err != nil {
			return nil, err
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
}

// datesAsText keeps a date as it was typed, for JSON has none.
func datesAsText(node *yaml.Node) {
	if node.ShortTag() == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		datesAsText(child)
	}
}
