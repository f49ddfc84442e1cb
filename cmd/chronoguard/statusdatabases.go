package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/database/imaging"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file shows a project's databases, for status and for install.

// noneFound is said so that nobody counts on an undo for a database that the project names in a way that is not understood.
const noneFound = "No PostgreSQL or MySQL database was found in this project, so what a command does to one cannot be undone. " +
	"If it has one, put its URL in .env as DATABASE_URL, and run `chronoguard install` here. A SQLite file needs no set-up."

type databaseStatus struct {
	// Address has no password.
	Address string `json:"address"`
	Source  string `json:"source"`
	// IsCovered is set if all that a command does there can be undone. Otherwise Remark says what cannot.
	IsCovered bool   `json:"covered"`
	Remark    string `json:"remark"`
}

// agreedDatabases returns the values of --database that the hooks come to.
func (a *app) agreedDatabases() []string {
	var o serverOptions
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.connectionFlags(flags)
	_ = a.config.Fill(flags.Lookup("database")) // doctor reports a faulty config
	return append(databasesOfHooks(), o.databases...)
}

// readDatabases connects only to those that have been agreed to.
func (a *app) readDatabases(ctx context.Context, h *home.Home) (all []databaseStatus) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for _, c := range setupOf(h, a.agreedDatabases()).ChoicesIn(project.Here()) {
		status := databaseStatus{Address: c.Database.Engine.Address(), Source: c.Source, Remark: "it has no image, since " + c.WhyNot}
		switch c.WhyNot {
		case imaging.NotAgreed:
			status.Remark = "it has no image; run `chronoguard install` here, or give the hook --database auto"
		case "":
			image, err := c.Database.Refresh(ctx)
			status.Remark = dbimage.Shortfall(image, err)
			if status.IsCovered = status.Remark == ""; status.IsCovered {
				status.Remark = "can be undone; its image has " + plain.Count(len(image.Tables), "table")
			} else if ctx.Err() != nil {
				status.Remark = "its image takes longer than this command waits; it is refreshed when a session starts"
			}
		}
		all = append(all, status)
	}
	return all
}

func (s projectStatus) databaseLines() (lines []approval.Line) {
	if len(s.Databases) == 0 {
		return []approval.Line{{Text: noneFound, Tone: approval.Quiet}}
	}
	for _, db := range s.Databases {
		line := approval.Line{Text: plain.Line(fmt.Sprintf("%s (%s): %s", db.Address, db.Source, db.Remark)), Tone: approval.Danger}
		if db.IsCovered {
			line.Tone = approval.Good
		}
		lines = append(lines, line)
	}
	return lines
}

// showUncoveredDatabases says what no answer of the person can cover, and returns those that --database auto would add.
func (in *installer) showUncoveredDatabases() (offered []imaging.Choice) {
	setup := setupOf(&home.Home{Dir: in.dir}, append(in.agreedDatabases(), install.FlagValues(in.wrapping.Flags, "--database")...))
	choices := setup.ChoicesIn(project.Here())
	if len(choices) == 0 {
		terminal.Say(noneFound)
	}
	for _, c := range choices {
		if c.WhyNot == imaging.NotAgreed {
			offered = append(offered, c)
		} else if c.WhyNot != "" {
			terminal.Say(plain.Line("What a command does to " + c.Database.Engine.Address() + " cannot be undone, since " + c.WhyNot + "."))
		}
	}
	return offered
}

func (in *installer) chooseImages(ctx context.Context) (err error) {
	if !in.hooks {
		return nil
	}
	offered := in.showUncoveredDatabases()
	if len(offered) == 0 {
		return nil
	}
	terminal.Say("This project has " + plain.Count(len(offered), "database") + " on this machine:")
	for _, c := range offered {
		fmt.Printf("    %s %s\n", plain.Line(c.Database.Engine.Address()), terminal.Paint(approval.Quiet, plain.Line("("+c.Source+")")))
	}
	terminal.Say("With an image of a database, migrations and scripts can be undone. An image is a copy of all its rows, up to 2 GiB, in " +
		plain.Line(project.Abbreviated(in.dir)) + ". It is not encrypted, and does not hold the database's password.")
	in.wrapping.ImagesDatabases, err = in.agrees(ctx, "Keep images of each project's local databases?")
	return err
}

// offerImages is for an install that asks nothing.
func (in *installer) offerImages() {
	if in.wrapping == nil {
		return
	}
	if offered := in.showUncoveredDatabases(); len(offered) > 0 {
		terminal.Say("To undo what migrations and scripts do to " + plain.Line(offered[0].Database.Engine.Address()) +
			", run this again with --database auto among the flags after --.")
	}
}
