# For mongodb-mcp-server. Its find stops at 100 documents, so every read here is
# an aggregation that gathers them into one. A read that is cut short all the
# same fails, and the call then has no undo.
version: 1
name: mongodb
server: MongoDB MCP Server
requires: [aggregate, insert-many, update-many, delete-many]

let:
  at: "{'connectionId': args.connectionId, 'database': args.database, 'collection': args.?collection.orValue('')}"
  place: args.database + '/' + my.at.collection
  # An update is undone with one call for each document.
  limit: "tool == 'update-many' ? 2000 : 10000"
  reading: "merged(my.at, {'responseBytesLimit': 4000000})"
  # These stages gather the documents in a form that insert-many stores exactly as they were.
  # The server writes the double 5.0 as 5, which would come back as an integer. So each whole
  # double becomes {"$double": …}, which the server leaves alone and each read then renames.
  # What the server cannot write back is replaced by {"$inexact": true}.
  # Aggregations cannot recurse, so the expression for one level of nesting is repeated.
  gather: >-
    cel.bind(open, '''{"$let": {"vars": {"v": "$$this.v", "type": {"$cond": [
        {"$regexMatch": {"input": "$$this.k", "regex": "^[$]|^__proto__$"}}, "name", {"$type": "$$this.v"}]}},
      "in": {"$cond": [{"$in": ["$$type", ["object", "array"]]},
        {"$let": {"vars": {"members": {"$map": {
          "input": {"$cond": [{"$isArray": "$$v"}, {"$map": {"input": "$$v", "in": {"k": "", "v": "$$this"}}}, {"$objectToArray": "$$v"}]},
          "in": {"k": "$$this.k", "v": ''',
    cel.bind(close, '''}}}},
          "in": {"$cond": [{"$isArray": "$$v"}, {"$map": {"input": "$$members", "in": "$$this.v"}}, {"$arrayToObject": "$$members"}]}}},
        {"$switch": {"default": "$$v", "branches": [
          {"case": {"$in": ["$$type", ["name", "regex", "undefined", "dbPointer", "symbol", "javascript", "javascriptWithScope"]]},
           "then": {"$literal": {"$inexact": true}}},
          {"case": {"$cond": [{"$eq": ["$$type", "double"]}, {"$eq": ["$$v", {"$trunc": "$$v"}]}, false]},
           "then": {"$arrayToObject": [[{"k": {"$literal": "$double"},
             "v": {"$cond": [{"$eq": [{"$toDouble": {"$toString": "$$v"}}, "$$v"]}, {"$toString": "$$v"}, "$$v"]}}]]}}]}}]}}}''',
    [{'$limit': my.limit + 1}, {'$group': {'_id': null, 'all': {'$push': {'$let': {
      'vars': {'this': {'k': '', 'v': '$$ROOT'}},
      'in': fromJSON(lists.range(12).map(level, open).join() + '{"$literal": {"$inexact": true}}' + lists.range(12).map(level, close).join())}}}}}]))
  # For an update: the fields that it names, and the documents of which only those are kept.
  fields: "[]"
  partial: "{}"
  # The collection's options, such as a cap or a validator. They are null if this user may not read them.
  options: >-
    cel.bind(read, server.attempt('aggregate', merged(my.at, {'pipeline': [{'$listCatalog': {}}, {'$project': {'options': '$md.options'}}]})),
      read.failed ? dyn(null) : inOrder(omit(read.data.documents[?0].?options.orValue({}), ['uuid', 'recordIdsReplicated'])))

recipes:
  - tools: delete-many
    let:
      stages: &matching-ids "[{'$match': inOrder(args.?filter.orValue({}))}, {'$project': {'_id': 1}}]"
      found: &gathered >-
        cel.bind(read, server.read('aggregate', merged(my.reading, {'pipeline': my.stages + my.gather})).data,
        cel.bind(all, fromJSON(toJSON(inOrder(read.documents[?0].?all.orValue([]))).replace('{"$double":', '{"$numberDouble":')),
          size(read.appliedLimits) > 0 || size(all) > my.limit
            ? fail('it concerns more than ' + string(my.limit) + ' documents, or more than the server will read at once')
            : inOrder(all)))
      ids: inOrder(my.found.map(document, document._id))
      # A document that is older than the validator need not pass it, and would be refused on its way back.
      hasInvalid: &invalid >-
        my.options != null && 'validator' in my.options && my.options.?validationAction.orValue('') != 'warn'
        && my.options.?validationLevel.orValue('') != 'off' && size(server.read('aggregate', merged(my.at, {'pipeline': [
          {'$match': inOrder(args.?filter.orValue({}))}, {'$match': {'$nor': [inOrder(my.options.validator)]}}, {'$limit': 1}, {'$project': {'_id': 1}}]})).data.documents) > 0
    # The state has each document under the JSON of its id. Where the server's answer shows
    # that the call changed others too, it has one more entry, which no undo can take away.
    # The order of top-level fields counts only for a delete, since undoing an update can change it.
    state: &documents >-
      cel.bind(answer, result.?data.orValue(null) == null ? {} : result.data,
      cel.bind(made, answer.?insertedIds.orValue([]).transformList(i, id, !has(my.found[i]._id), {'$oid': id})
        + (has(answer.upsertedId) && size(my.ids) == 0 ? [{'$oid': answer.upsertedId}] : []),
      cel.bind(read, server.read('aggregate', merged(my.reading,
        {'pipeline': [{'$match': {'_id': {'$in': inOrder(my.ids + made)}}}] + my.gather})).data,
      cel.bind(missed, answer.?deletedCount.or(answer.?matchedCount).orValue(size(my.found)) != size(my.found)
        || tool == 'insert-many' && result.?failed.orValue(false) && size(my.ids) < size(my.found),
        size(read.appliedLimits) > 0 ? fail('the documents are more than the server will read at once') : merged(
          fromJSON(toJSON(inOrder(read.documents[?0].?all.orValue([]))).replace('{"$double":', '{"$numberDouble":'))
          .transformMapEntry(i, document, cel.bind(id, toJSON(inOrder(document._id)), {id:
            tool == 'delete-many' ? inOrder(document)
              : document.transformMap(field, value, !(id in my.partial) || field == '_id' || field in my.fields, inOrder(value))})),
          missed ? {'not captured': 'the call may have changed documents that were not read before it'} : {})))))
    expect: "{}"
    touches: &document-names >-
      size(my.ids) > 100 ? [my.place] : size(my.ids) == 0 ? [my.place + '/' + op]
        : my.ids.map(id, my.place + '/' + toJSON(inOrder(id)).replace('/', '%2F'))
    gaps:
      - &inexact
        when: toJSON(before).contains('{"$inexact":true}')
        say: a document has a regular expression, code, a field whose name starts with $, or more than 11 levels, which the server cannot write back exactly
        fatal: true
      - &ordered
        when: my.options != null && (my.options.?capped.orValue(false) || 'timeseries' in my.options)
        say: the collection is capped or a time series, which keeps its own order and drops old documents by itself
        fatal: true
      - &refused
        when: my.hasInvalid
        say: a document does not pass the collection's validator, which would refuse it on its way back
        fatal: true
      - &unknown-options
        when: my.options == null
        say: the collection's options could not be read, so a cap or a validator may keep documents from coming back
        partial: true
      - &numbered
        when: toJSON(before).matches(r'[{,]"[0-9]+":')
        say: fields whose names are numbers may come back in another order
    undo: &put-back
      - when: after.exists(id, id != 'not captured' && !(id in my.partial) && after[id] != before[?id].orValue(null))
        call: delete-many
        args: >-
          merged(my.at, {'filter': {'_id': {'$in': inOrder(after
            .filter(id, id != 'not captured' && !(id in my.partial) && after[id] != before[?id].orValue(null)).map(id, after[id]._id))}}})
      - when: before.exists(id, id != 'not captured' && !(id in my.partial) && before[id] != after[?id].orValue(null))
        call: insert-many
        args: >-
          merged(my.at, {'documents': inOrder(before
            .filter(id, id != 'not captured' && !(id in my.partial) && before[id] != after[?id].orValue(null)).map(id, before[id]))})
      - each: my.partial.filter(id, id in before && id in after && toJSON(inOrder(before[id])) != toJSON(inOrder(after[id])))
        call: update-many
        args: >-
          merged(my.at, {'filter': {'_id': {'$eq': inOrder(before[item]._id)}}, 'update': {
            '$set': inOrder(omit(before[item], ['_id'])),
            '$unset': after[item].transformMap(field, value, !(field in before[item]), '')
          }.transformMap(operator, fields, size(fields) > 0, fields)})
    restore: *put-back

  - tools: insert-many
    let:
      # The documents pass through the database, unstored, to come back as a read would show them.
      stages: >-
        [{'$limit': 1}, {'$facet': {'one': [{'$count': 'one'}]}}, {'$replaceWith': {'new': {'$literal': inOrder(args.documents)}}},
         {'$unwind': '$new'}, {'$replaceWith': '$new'}]
      found: *gathered
      ids: inOrder(my.found.filter(document, has(document._id)).map(document, document._id))
      isNew: "!server.read('list-collections', omit(my.at, ['collection'])).data.collections.exists(c, c.name == args.collection)"
    state: *documents
    # It stops at the first document whose id is taken.
    expect: >-
      cel.bind(stop, (my.found.transformList(i, document, has(document._id) && toJSON(inOrder(document._id)) in before, i) + [size(my.found)])[0],
        merged(before.transformMap(id, document, document.transformMap(field, value, inOrder(value))),
          my.found.slice(0, stop)
            .transformList(i, document, has(document._id) ? document : merged(document, {'_id': {'$oid': result.data.insertedIds[i]}}))
            .transformMapEntry(i, document, {toJSON(inOrder(document._id)): document.transformMap(field, value, inOrder(value))})))
    touches: *document-names
    gaps:
      - when: toJSON(my.found).contains('{"$inexact":true}')
        say: a document has a value that the server cannot read exactly, so a later change to it could not be told
        fatal: true
      - *ordered
      - *unknown-options
      - when: my.isNew
        say: the collection that it creates stays, empty
    undo: *put-back
    restore: *put-back

  - tools: update-many
    let:
      stages: *matching-ids
      found: *gathered
      partial: "my.found.transformMapEntry(i, document, {toJSON(inOrder(document._id)): true})"
      fields: >-
        (args.update.map(operator, args.update[operator].map(path, path)).flatten() + args.update[?'$rename'].orValue({}).transformList(from, to, to))
          .map(path, path.split('.')[0])
      hasInvalid: *invalid
      inserts: args.?upsert.orValue(false) && size(my.found) == 0
      # An upsert takes its id from the filter, if that names one outright.
      namedId: >-
        [args.?filter.?_id.orValue(null)].filter(id, my.inserts && id != null && (type(id) != map || '$oid' in id))
      ids: inOrder(my.found.map(document, document._id) + my.namedId)
      # An aggregation can do what the plainest updates do, and so shows their outcome.
      foreseen: >-
        my.inserts || args.update.exists(operator, !(operator in ['$set', '$unset', '$inc']) || args.update[operator].exists(path, path.contains('.')))
          ? dyn(null)
          : server.attempt('aggregate', merged(my.reading, {'pipeline': [{'$match': {'_id': {'$in': inOrder(my.ids)}}}, {'$project': merged(
              merged(args.update[?'$set'].orValue({}).transformMap(field, value, {'$literal': inOrder(value)}),
                args.update[?'$inc'].orValue({}).transformMap(field, value, {'$add': [{'$ifNull': ['$' + field, 0]}, {'$literal': value}]})),
              {'_id': 1})}] + my.gather})).data.?documents[?0].?all
            .optMap(all, inOrder(fromJSON(toJSON(inOrder(all)).replace('{"$double":', '{"$numberDouble":')))).orValue(null)
    state: *documents
    expect: >-
      my.foreseen == null ? fail('this update cannot be foreseen')
        : my.foreseen.transformMapEntry(i, document, {toJSON(inOrder(document._id)): document.transformMap(field, value, inOrder(value))})
    touches: *document-names
    gaps:
      - *inexact
      - when: >-
          my.inserts && size(my.namedId) == 0 && ('_id' in my.fields || toJSON(args.?filter.orValue({})).matches(r'"_id[".]'))
        say: the id of the document that it would insert cannot be told
        fatal: true
      - *ordered
      - *refused
      - *unknown-options
      - *numbered
      - when: "'$unset' in args.update || '$rename' in args.update"
        say: a field that it takes away comes back as the last of its document
    undo: *put-back
    restore: *put-back

  # An insert makes its collection, and the undo of that leaves it. So an empty collection
  # counts as none, unless it is the one that the call itself creates or drops.
  - tools: [drop-collection, create-collection]
    let:
      isEmpty: "size(server.read('aggregate', merged(my.at, {'pipeline': [{'$limit': 1}, {'$project': {'_id': 1}}]})).data.documents) == 0"
      # create-index takes no options, so only an index that has none can come back.
      # This read fails for a view, whose documents are not its own to bring back.
      losesIndexes: >-
        cel.bind(read, server.read('aggregate', merged(my.at, {'pipeline': [{'$indexStats': {}}]}), 'not authorized|not allowed'),
          read == null || read.data.documents.exists(index, size(omit(index.spec, ['v', 'key', 'name', 'background'])) > 0))
    state: >-
      cel.bind(isThere, server.read('list-collections', omit(my.at, ['collection'])).data.collections.exists(c, c.name == args.collection),
      cel.bind(indexes, server.read('aggregate', merged(my.at, {'pipeline': [{'$indexStats': {}}]}), 'not authorized|not allowed'),
      cel.bind(read, server.read('aggregate', merged(my.reading, {'pipeline': my.gather})).data,
      cel.bind(all, fromJSON(toJSON(inOrder(read.documents[?0].?all.orValue([]))).replace('{"$double":', '{"$numberDouble":')),
        size(read.appliedLimits) > 0 || size(all) > my.limit
          ? fail('the collection has more than ' + string(my.limit) + ' documents, or more than the server will read at once')
          : cel.bind(state, {
              'documents': all.transformMapEntry(i, document, {toJSON(inOrder(document._id)): inOrder(document)}),
              'indexes': indexes.?data.?documents.orValue([])
                .filter(index, index.name != '_id_' && (tool == 'create-collection' || size(omit(index.spec, ['v', 'key', 'name', 'background'])) == 0))
                .transformMapEntry(i, index, {index.name: inOrder(index.key)})},
            !isThere || !my.isEmpty && size(state.documents) + size(state.indexes) == 0 ? dyn(null) : state)))))
    expect: "tool == 'drop-collection' ? dyn(null) : before == null ? {'documents': {}, 'indexes': {}} : fail('it changes nothing')"
    touches: my.place
    describe: >-
      before == null && size(after.documents) == 0 ? 'creates the collection ' + my.place
        : after == null ? 'drops the collection ' + my.place + ', with ' + string(size(before.documents)) + ' documents'
        : before == null ? 'brings back the collection ' + my.place + ', with ' + string(size(after.documents)) + ' documents' : ''
    gaps:
      - *inexact
      - *numbered
      - when: tool == 'drop-collection' && before != null
        say: search indexes are not restored
      - when: tool == 'drop-collection' && before != null && (my.options == null || size(my.options) > 0)
        say: the collection's options (such as a validator, a collation or a cap) are not restored
        partial: true
      - when: tool == 'drop-collection' && my.losesIndexes
        say: indexes that have options (such as unique), or that this user may not list, are not restored
        partial: true
    undo: &collection-back
      - when: after != null
        call: drop-collection
        args: my.at
      - when: before != null && size(before.documents) == 0
        call: create-collection
        args: my.at
      - when: before != null && size(before.documents) > 0
        call: insert-many
        args: "merged(my.at, {'documents': inOrder(before.documents.map(id, before.documents[id]))})"
      - each: "before == null ? {} : before.indexes"
        call: create-index
        args: "merged(my.at, {'name': item, 'definition': [{'type': 'classic', 'keys': inOrder(before.indexes[item])}]})"
    restore: *collection-back

  - tools: drop-database
    irreversible: true

examples:
  - name: with ids of their own and without
    call: insert-many
    setup:
      - call: insert-many
        args:
          <<: &orders {connectionId: preconfigured, database: chronoguard_examples, collection: orders}
          documents:
            - {_id: 1, total: {$numberDouble: "5.0"}, count: {$numberLong: "9007199254740993"}, at: {$date: "2026-01-02T03:04:05Z"}}
            - {_id: 2, total: {$numberDecimal: "1.10"}, lines: [{sku: a, count: {$numberLong: "1"}}]}
    args: {<<: *orders, documents: [{_id: 3}, {total: 1.5}]}
    compare: &orders-read [{call: count, args: *orders}]
  - call: update-many
    args: {<<: *orders, filter: {}, update: {$inc: {total: 1}, $set: {paid: true}}}
    compare: [{call: count, args: {<<: *orders, query: {paid: true}}}, {call: count, args: {<<: *orders, query: {total: {$type: double}}}}]
  - name: an upsert
    call: update-many
    args: {<<: *orders, filter: {sku: b}, update: {$push: {lines: b}}, upsert: true}
    compare: *orders-read
  - call: delete-many
    args: {<<: *orders, filter: {total: {$gt: 0}}}
    compare: [{call: count, args: {<<: *orders, query: {total: {$type: double}, count: {$type: long}, at: {$type: date}}}}]
  - call: drop-collection
    setup: [{call: create-index, args: {<<: *orders, definition: [{type: classic, keys: {total: -1}}]}}]
    args: *orders
    compare: *orders-read
  - call: create-collection
    args: {<<: *orders, collection: empty}
