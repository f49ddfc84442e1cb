# For @modelcontextprotocol/server-filesystem. It has no tool that deletes, so
# what a call created is moved to .chronoguard-trash in the allowed folder.
version: 1
name: filesystem
server: secure-filesystem-server
requires: [read_text_file, read_media_file, write_file, move_file, create_directory,
  get_file_info, list_directory, directory_tree, list_allowed_directories]

# Paths are made absolute now, because a client can change the roots later. They
# are also spelled as on disk: the server follows symlinks, expands ~, and finds a
# name whose accents are composed otherwise. No tool gives the path that it
# arrives at, but the error from listing a file, or something absent, does.
let:
  roots: without(server.read('list_allowed_directories', {}).text.split('\n'), ['Allowed directories:'])
  paths: >-
    (tool == 'move_file' ? [args.source, args.destination] : [args.path]).map(typed,
      cel.bind(path, resolvePath(my.roots[0], typed),
      cel.bind(listing, server.attempt('list_directory', {'path': path}),
      cel.bind(refusal, listing.failed ? listing : server.attempt('list_directory', {'path': path + '/.chronoguard-absent'}),
        regex.extract(refusal.text, "(?s)^E[A-Z]+: [^']*, scandir '(.*)'$")
          .optMap(real, listing.failed ? resolvePath('/', real) : dirname(real)).orValue(path)))))
  path: my.paths[0]
  # A move cannot leave its file system, so the trash is in the folder that holds the path.
  root: (my.roots.filter(r, resolvePath(r, '.') in ancestors(my.path)) + my.roots)[0]
  trash: resolvePath(my.root, '.chronoguard-trash')

recipes:
  # Swapping oldText and newText would hit earlier matches and lose CRLF, so an
  # edit is undone like a write: from the text that was there.
  - tools: write_file
    state: &text >-
      cel.bind(file, server.read('read_text_file', {'path': my.path}, '^ENOENT'), file == null ? null : file.text)
    expect: args.content
    touches: my.path
    gaps: &text-gaps
      - when: before != null && before.contains('\uFFFD')
        say: the file is not UTF-8 text, or has the character that stands for other bytes, and the server cannot write those back
        fatal: true
      - when: before == null
        say: the new file goes to .chronoguard-trash
    blocks: &text-blocks
      - &leads-elsewhere
        when: >-
          my.paths.exists(path,
            cel.bind(listing, server.attempt('list_directory', {'path': path}),
            cel.bind(refusal, listing.failed ? listing : server.attempt('list_directory', {'path': path + '/.chronoguard-absent'}),
              regex.extract(refusal.text, "(?s)^E[A-Z]+: [^']*, scandir '(.*)'$")
                .optMap(real, listing.failed ? resolvePath('/', real) : dirname(real)).orValue(path) != path)))
        say: its path now leads elsewhere, as through a link that has been made since
        fatal: true
      - when: >-
          before == null && after == null && server.read('get_file_info', {'path': dirname(my.path)}, '^ENOENT') == null
        say: its folder is no longer there, and the file may have been moved along
    undo: &text-undo
      - when: before != null
        call: write_file
        args: {path: my.path, content: before}
      - when: before == null
        call: create_directory
        args: {path: my.trash}
      - when: before == null
        call: write_file
        args: &ignore-trash
          path: my.trash + '/.gitignore'
          content: '"*\n"'
      - when: before == null
        call: move_file
        args:
          source: my.path
          destination: my.trash + '/' + op + '-' + regex.extract(basename(my.path), '.{0,50}$').value()
    restore: *text-undo

  - tools: edit_file
    state: *text
    expect: >-
      before == null || args.?dryRun.orValue(false) ? before
        : applyEdits(before, args.edits.map(e, [e.oldText, e.newText]), before)
    touches: my.path
    atomic: true
    gaps: *text-gaps
    blocks: *text-blocks
    undo: *text-undo
    restore: *text-undo

  - tools: create_directory
    let:
      # The folders that the call will make, from the top down.
      made: >-
        without(ancestors(my.path), ancestors(resolvePath(my.root, '.')))
          .filter(p, server.read('get_file_info', {'path': p}, '^ENOENT') == null)
    # What each of them holds, so that a file put there since is a conflict.
    state: >-
      my.made.transformMapEntry(i, p, {p: cel.bind(listing, server.read('list_directory', {'path': p}, '^ENOENT'),
        listing == null ? null : dyn(without(listing.text.split('\n'), [''])))})
    expect: >-
      my.made.transformMapEntry(i, p, {p: my.made[?(i + 1)].optMap(inner, ['[DIR] ' + basename(inner)]).orValue([])})
    touches: my.made
    gaps:
      - when: size(my.made) > 0
        say: the new folder goes to .chronoguard-trash
    blocks: [*leads-elsewhere]
    undo:
      - call: create_directory
        args: {path: my.trash}
      - call: write_file
        args: *ignore-trash
      - when: size(my.made) > 0
        call: move_file
        args:
          source: my.made[0]
          destination: my.trash + '/' + op
    # Only a forced undo takes files along to the trash, and they have to come from there.
    restore:
      - when: before.all(p, before[p].all(entry, p + '/' + entry.replace('[DIR] ', '', 1) in my.made))
        call: create_directory
        args: {path: my.path}
      - when: before.exists(p, before[p].exists(entry, !(p + '/' + entry.replace('[DIR] ', '', 1) in my.made)))
        call: move_file
        args:
          source: my.trash + '/' + op
          destination: my.made[0]
    describe: "after[my.made[0]] == null ? 'remove the folder ' + my.made[0] : 'create the folder ' + my.path"

  - tools: move_file
    let:
      from: my.paths[0]
      to: my.paths[1]
      info: "server.read('get_file_info', {'path': my.path}).text"
      small: >-
        my.info.contains('isDirectory: false') && int(regex.extract(my.info, 'size: (\\d+)').value()) < 1000000
    # What stands at each end. Times are left out, since undoing a later write changes them.
    state: >-
      [my.from, my.to].distinct().transformMapEntry(i, p, {p:
        cel.bind(info, server.read('get_file_info', {'path': p}, '^ENOENT'),
          info == null ? null : dyn(
            info.text.contains('isDirectory: true')
              ? 'folder ' + digest(without(server.read('list_directory', {'path': p}).text.split('\n'), ['']).sort().join('\n'))
              : 'file of ' + regex.extract(info.text, 'size: (\\d+)').value() + ' bytes' + (!my.small ? '' : ' ' +
                  cel.bind(block, server.read('read_media_file', {'path': p}).blocks[0],
                    digest(has(block.resource) ? block.resource.blob : block.data)))))})
    expect: "before[my.to] != null ? before : {my.from: dyn(null), my.to: before[my.from]}"
    touches: my.paths
    atomic: true
    gaps:
      - when: my.from != my.to && before[my.to] != null
        say: the destination exists, and some versions of the server overwrite it
        fatal: true
    blocks:
      - *leads-elsewhere
      - when: after[my.from] != null && after[my.to] != null
        say: something else now stands where it came from
        fatal: true
    undo:
      - call: move_file
        args: {source: my.to, destination: my.from}
    restore:
      - call: move_file
        args: {source: my.from, destination: my.to}
    describe: "after[my.from] == null ? 'move ' + my.from + ' → ' + my.to : 'move ' + my.to + ' → ' + my.from"

examples:
  - name: over a file
    setup: [{call: write_file, args: {path: example.txt, content: "one\ntwo\n"}}]
    call: write_file
    args: {path: example.txt, content: other}
    compare: &files
      - {call: read_text_file, args: {path: example.txt}}
      - {call: read_text_file, args: {path: example-new.txt}}
  - name: a new file
    call: write_file
    args: {path: example-new.txt, content: new}
    compare: *files
  - call: edit_file
    args: {path: example.txt, edits: [{oldText: two, newText: three}]}
    compare: *files
  - call: move_file
    args: {source: example.txt, destination: example-new.txt}
    compare: *files
  - call: create_directory
    args: {path: example-folder/inner}
    compare: [{call: list_directory, args: {path: example-folder}}]
