# For @modelcontextprotocol/server-redis. Its get answers a missing key in
# words that a value could have too, so list settles that case. Its get fails
# for a hash or a list; such a call then has no undo.
version: 1
name: redis
server: redis
requires: [get, set, delete, list]

let:
  keys: listOf(args.key).distinct()

recipes:
  - tools: set
    state: &values >-
      my.keys.transformMapEntry(i, key, {key: cel.bind(text, server.read('get', {'key': key}).text,
        text == 'Key not found: ' + key
          && server.read('list', {'pattern': regex.replace(key, r'[\\*?\[\]]', r'\\\0')}).text.startsWith('No keys found')
          ? null : text)})
    expect: "{args.key: args.value}"
    touches: &keys my.keys.map(key, 'key/' + key)
    gaps: &gaps
      - when: before.exists(key, before[key] != null && before[key].contains('\uFFFD'))
        say: the value is not UTF-8 text, and the server cannot write its bytes back
        fatal: true
      - when: tool == 'set' && has(args.expireSeconds) && before[args.key] == args.value
        say: it changes only the key's expiry, which the server cannot read
        fatal: true
      - when: before.exists(key, before[key] != null)
        say: the key's earlier expiry, if it had one, is not restored
    undo: &undo
      - each: before
        when: before[item] != null
        call: set
        args: {key: item, value: "before[item]"}
      - each: before
        when: before[item] == null && after[item] != null
        call: delete
        args: {key: item}
    restore: *undo

  - tools: delete
    state: *values
    expect: before.transformMap(key, value, null)
    touches: *keys
    gaps: *gaps
    undo: *undo
    restore: *undo

examples:
  - name: a new key
    call: set
    args: {key: example, value: one}
    compare: &key [{call: get, args: {key: example}}]
  - name: over a value
    setup: [{call: set, args: {key: example, value: one}}]
    call: set
    args: {key: example, value: two}
    compare: *key
  - call: delete
    args: {key: example}
    compare: *key
