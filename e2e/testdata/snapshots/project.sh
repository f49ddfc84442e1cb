# Each folder beside this file is a state folder with that format of the snapshot store. Its hooks saw
# the two steps below, in a project that "start" had made. The second step never reported its end.
export GIT_AUTHOR_DATE=2026-01-01T00:00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00:00Z
export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com
umask 022

start() {
  git init -q -b main .
  mkdir docs
  echo guide > docs/guide.md
  git add . && git commit -qm one && git branch idle
  echo two > two.txt
  git add . && git commit -qm two
  echo staged >> two.txt
  git add two.txt
  echo untracked > notes.txt
}

first() { git reset -q --hard HEAD~1; git branch -qD idle; rm notes.txt; }

second() { rm -r docs; }
