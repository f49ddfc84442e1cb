// Package proctree starts a program so that whatever it starts in turn ends with it, and with us.
package proctree
