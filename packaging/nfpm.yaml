# The .deb and the .rpm. The paths are those of an unpacked archive. See https://nfpm.goreleaser.com/configuration/
name: chronoguard
version: ${VERSION}
arch: ${ARCH}
section: devel
maintainer: The chronoguard authors
description: The undo button for AI agents
license: MIT
recommends: [git]
contents:
  - { src: chronoguard, dst: /usr/bin/chronoguard }
  - { src: LICENSE, dst: /usr/share/doc/chronoguard/copyright }
  - { src: README.md, dst: /usr/share/doc/chronoguard/README.md }
  - { src: docs, dst: /usr/share/doc/chronoguard/docs, type: tree }
  - { src: spec, dst: /usr/share/doc/chronoguard/spec, type: tree }
