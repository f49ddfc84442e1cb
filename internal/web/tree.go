package web

import (
	"slices"
	"strings"
)

// A treeNode is a folder, or a file that has changed.
type treeNode struct {
	Name     string
	Children []*treeNode
	// File is nil for a folder.
	File *fileView
}

func (n *treeNode) add(file fileView) {
	names := strings.Split(file.Name, "/")
	for _, name := range names[:len(names)-1] {
		n = n.folder(name)
	}
	n.Children = append(n.Children, &treeNode{Name: names[len(names)-1], File: &file})
}

func (n *treeNode) folder(name string) *treeNode {
	for _, child := range slices.Backward(n.Children) { // files come sorted, so it is most often the last
		if child.Name == name && child.File == nil {
			return child
		}
	}
	made := &treeNode{Name: name}
	n.Children = append(n.Children, made)
	return made
}

// tidyChildren makes one line of a folder that holds nothing but another, and returns the children.
func (n *treeNode) tidyChildren() []*treeNode {
	for _, child := range n.Children {
		for len(child.Children) == 1 && child.Children[0].File == nil {
			only := child.Children[0]
			child.Name += "/" + only.Name
			child.Children = only.Children
		}
		child.tidyChildren()
	}
	return n.Children
}
