package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/config"
)

type colourChoice string

const (
	colourOnTerminal colourChoice = "auto"
	colourAlways     colourChoice = "always"
	colourNever      colourChoice = "never"
)

// paging is the flags of a command whose output may be long.
type paging struct {
	colour  colourChoice
	noPager bool
}

func (p *paging) flags(flags *pflag.FlagSet) {
	colour := flags.VarPF(config.OneOf(&p.colour, colourOnTerminal, colourAlways, colourNever), "color", "", "when to use colour")
	colour.NoOptDefVal = string(colourAlways)
	flags.BoolVar(&p.noPager, "no-pager", false, "print straight to the terminal")
}

func (p *paging) show(ctx context.Context, show func(context.Context) error) error {
	if p.colour != colourOnTerminal {
		terminal.SetColour(p.colour == colourAlways)
	}
	if p.noPager {
		return show(ctx)
	}
	return terminal.Page(ctx, show)
}
