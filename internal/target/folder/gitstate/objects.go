package gitstate

import (
	"context"
	"io"
	"slices"
	"strings"
)

// git collects the objects that no ref leads to, and knows nothing of our records.
// This file finds those that an undo will need, so that a copy can be kept.

// needs returns the objects that have to be there for the name to get its After.
func (c Change) needs() []string {
	switch {
	case c.After == "" || !c.IsStash() && strings.HasPrefix(c.After, symbolic):
		return nil
	case c.IsIndex():
		return parseStaged(c.After).blobs()
	case c.IsStash():
		return []string{strings.TrimPrefix(c.Name, stashPrefix)}
	}
	return []string{c.After}
}

func lines(list []string) string { return strings.Join(list, "\n") + "\n" }

// Lacking returns the changes that cannot be made, because the repository lacks their objects.
func (r Repository) Lacking(ctx context.Context, changes Changes) (lacking Changes, err error) {
	var needed []string
	for _, c := range changes {
		needed = append(needed, c.needs()...)
	}
	if len(needed) == 0 {
		return nil, nil
	}
	out, err := r.git(ctx, lines(needed), "cat-file", "--batch-check")
	missing := map[string]bool{}
	for line := range strings.Lines(out) {
		if object, isMissing := strings.CutSuffix(line, " missing\n"); isMissing {
			missing[object] = true
		}
	}
	for _, c := range changes {
		if slices.ContainsFunc(c.needs(), func(object string) bool { return missing[object] }) {
			lacking = append(lacking, c)
		}
	}
	return lacking, err
}

// IsWhole reports whether the repository has all that its refs and its index lead to. It reads the whole history.
func (r Repository) IsWhole(ctx context.Context) bool {
	_, err := r.git(ctx, "", "rev-list", "--objects", "--all", "--indexed-objects", "--quiet", "--missing=allow-promisor")
	return err == nil
}

// AtRisk lists the objects that the changes need, and that no ref leads to.
func (r Repository) AtRisk(ctx context.Context, changes Changes) (list string, err error) {
	var tips, blobs []string
	// Most blobs of an index are those of its commit, which is either among the tips or has a ref.
	committed := []string{"^" + Head + "^{tree}"}
	for _, c := range changes {
		if c.IsIndex() {
			blobs = append(blobs, c.needs()...)
			continue
		}
		tips = append(tips, c.needs()...)
		if c.After != "" && (c.Name == Head || strings.HasPrefix(c.Name, "refs/heads/")) {
			committed = append(committed, "^"+strings.TrimPrefix(c.After, symbolic)+"^{tree}")
		}
	}
	listing := []string{"rev-list", "--objects", "--no-object-names", "--missing=allow-promisor", "--ignore-missing", "--stdin"}
	if len(tips) > 0 {
		if list, err = r.git(ctx, lines(tips), append(listing, "--not", "--all")...); err != nil {
			return "", err
		}
	}
	if len(blobs) == 0 {
		return list, nil
	}
	more, err := r.git(ctx, lines(append(blobs, committed...)), listing...)
	return list + more, err
}

// Pack passes a pack of the listed objects to keep.
func (r Repository) Pack(ctx context.Context, list string, keep func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := r.command(ctx, "pack-objects", "--stdout", "-q")
	cmd.Stdin = strings.NewReader(list)
	pack, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := keep(pack); err != nil {
		cancel()
		_ = cmd.Wait() // it has just been killed
		return err
	}
	return cmd.Wait()
}

// Unpack adds those objects of a pack that the repository lacks.
func (r Repository) Unpack(ctx context.Context, pack io.Reader) error {
	cmd := r.command(ctx, "unpack-objects", "-q")
	cmd.Stdin = pack
	_, err := output(cmd)
	return err
}
