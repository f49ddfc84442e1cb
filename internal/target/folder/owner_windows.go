package folder

// giveOwner does nothing, since a new file inherits its rights from its folder.
func (*writer) giveOwner(_, _ string) {}
