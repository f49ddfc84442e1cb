# For @modelcontextprotocol/server-memory. It skips what exists and ignores what
# does not, so every inverse comes from the state, never from the arguments.
# read_graph is the one read that shows relations whose entities are missing.
#
# Where a result lists what the call added, expect goes by that: another writer
# may have added the same thing a moment before. touches names all that a call
# asks for, since its agent counts on that even where it was there already.
version: 1
name: memory
server: memory-server
requires: [read_graph, create_entities, create_relations, add_observations,
  delete_entities, delete_observations, delete_relations]

recipes:
  - tools: create_entities
    let:
      names: >-
        without(args.entities.map(e, e.name), server.read('read_graph', {}).data.entities.map(e, e.name))
    # Deleting an entity takes its relations along, so they are part of its state.
    # An entity that another writer deleted a moment before is the call's too.
    state: &entities >-
      cel.bind(graph, server.read('read_graph', {}).data,
      cel.bind(names, my.names + result.?data.?entities.orValue([]).map(e, e.name), {
        'entities': sorted(graph.entities.filter(e, e.name in names)
          .map(e, {'name': e.name, 'entityType': e.entityType, 'observations': sorted(e.observations)})),
        'relations': sorted(graph.relations.filter(r, r.from in names || r.to in names))}))
    expect:
      entities: >-
        sorted(result.?data.?entities.orValue(args.entities.filter(e, e.name in my.names))
          .map(e, {'name': e.name, 'entityType': e.entityType, 'observations': sorted(e.observations)}))
      relations: before.relations
    touches: args.entities.map(e, 'entity/' + e.name)
    atomic: true
    undo:
      - call: delete_entities
        args:
          entityNames: after.entities.map(e, e.name)
      - when: size(before.relations) > 0
        call: create_relations
        args: {relations: before.relations}
    restore: &restore-entities
      - when: size(after.entities) > 0 || size(after.relations) > 0
        call: delete_entities
        args:
          entityNames: (my.names + after.entities.map(e, e.name)).distinct()
      # The state is sorted. If it is what the call asked for, the call's order is kept: of two
      # entities with one name, the first is the one that later calls reach.
      - when: size(before.entities) > 0
        call: create_entities
        args:
          entities: >-
            cel.bind(asked, args.?entities.orValue([]).filter(e, e.name in my.names),
              sorted(asked.map(e, {'name': e.name, 'entityType': e.entityType, 'observations': sorted(e.observations)})) == before.entities
                ? asked : before.entities)
      - when: size(before.relations) > 0
        call: create_relations
        args: {relations: before.relations}

  - tools: delete_entities
    let:
      names: args.entityNames
      # As they stand, with their observations in order.
      entities: server.read('read_graph', {}).data.entities.filter(e, e.name in my.names)
      # The other entities that they are related to.
      ends: >-
        cel.bind(graph, server.read('read_graph', {}).data,
        cel.bind(related, graph.relations.filter(r, r.from in my.names || r.to in my.names).map(r, [r.from, r.to]).flatten(),
          without(without(related, without(related, graph.entities.map(e, e.name))), my.names)))
    state: *entities
    expect: {entities: "[]", relations: "[]"}
    touches: >-
      my.names.map(name, 'entity/' + name) + before.relations.map(r, 'entity/' + r.from + '/' + r.relationType + '/' + r.to)
    atomic: true
    blocks: &end-is-gone
      - when: size(without(my.ends, server.read('read_graph', {}).data.entities.map(e, e.name))) > 0
        say: an entity at the other end of its relations has been deleted since
    undo:
      - when: size(my.entities) > 0
        call: create_entities
        args: {entities: my.entities}
      - when: size(before.relations) > 0
        call: create_relations
        args: {relations: before.relations}
    restore: *restore-entities

  - tools: create_relations
    let:
      asked: &asked-relations "args.relations.map(r, {'from': r.from, 'to': r.to, 'relationType': r.relationType})"
    state: &relations sorted(server.read('read_graph', {}).data.relations.filter(r, r in my.asked))
    expect: >-
      sorted(before + without(result.?data.?relations.orValue(my.asked), before))
    touches: &relation-names my.asked.map(r, 'entity/' + r.from + '/' + r.relationType + '/' + r.to)
    atomic: true
    undo:
      - call: delete_relations
        args:
          relations: without(after, before)
    restore: &restore-relations
      - when: size(without(after, before)) > 0
        call: delete_relations
        args:
          relations: without(after, before)
      - when: size(without(before, after)) > 0
        call: create_relations
        args:
          relations: without(before, after)

  - tools: delete_relations
    let:
      asked: *asked-relations
      ends: >-
        cel.bind(related, my.asked.map(r, [r.from, r.to]).flatten(),
          without(related, without(related, server.read('read_graph', {}).data.entities.map(e, e.name))))
    state: *relations
    expect: "[]"
    touches: *relation-names
    atomic: true
    blocks: *end-is-gone
    undo:
      - call: create_relations
        args:
          relations: without(before, after)
    restore: *restore-relations

  # The state is, for each entity, those of the named observations that it has.
  - tools: add_observations
    let:
      asked: >-
        args.observations.map(o, o.entityName).distinct().transformMapEntry(i, name,
          {name: args.observations.filter(o, o.entityName == name).map(o, o.contents).flatten()})
    state: &observations >-
      my.asked.transformMap(name, texts, sorted(
        server.read('read_graph', {}).data.entities.filter(e, e.name == name)[?0].?observations.orValue([])
          .filter(text, text in texts)))
    expect: >-
      cel.bind(added, result.?data.?results.orValue(null), before.transformMap(name, had, sorted(had + without(
        added == null ? my.asked[name] : added.filter(r, r.entityName == name).map(r, r.addedObservations).flatten(), had))))
    touches: &observation-names my.asked.map(name, my.asked[name].map(text, 'entity/' + name + '/' + digest(text))).flatten()
    atomic: true
    undo:
      - call: delete_observations
        args:
          deletions: "after.map(name, {'entityName': name, 'observations': without(after[name], before[name])})"
    restore: &restore-observations
      - when: after.exists(name, size(without(after[name], before[name])) > 0)
        call: delete_observations
        args:
          deletions: "after.map(name, {'entityName': name, 'observations': without(after[name], before[name])})"
      # They go back in the call's order, each as often as the state has it.
      - when: before.exists(name, size(without(before[name], after[name])) > 0)
        call: add_observations
        args:
          observations: >-
            before.filter(name, size(before[name]) > 0)
              .map(name, {'entityName': name, 'contents':
                my.asked[name].distinct().map(text, before[name].filter(had, had == text)).flatten()})

  - tools: delete_observations
    let:
      asked: >-
        args.deletions.map(d, d.entityName).distinct().transformMapEntry(i, name,
          {name: args.deletions.filter(d, d.entityName == name).map(d, d.observations).flatten()})
      owners: server.read('read_graph', {}).data.entities.filter(e, e.name in my.asked).map(e, [e.name, e.entityType])
    state: *observations
    expect: before.transformMap(name, had, [])
    touches: *observation-names
    atomic: true
    blocks:
      - when: >-
          size(without(my.owners, server.read('read_graph', {}).data.entities.map(e, [e.name, e.entityType]))) > 0
        say: the entity that it was taken from has been deleted or replaced since
    undo:
      - call: add_observations
        args:
          observations: >-
            before.filter(name, size(before[name]) > 0)
              .map(name, {'entityName': name, 'contents': without(before[name], after[name])})
    restore: *restore-observations

examples:
  - call: create_entities
    args: {entities: [{name: Ada, entityType: person, observations: [writes]}]}
    compare: &graph [{call: read_graph}]
  - call: add_observations
    setup:
      - call: create_entities
        args: {entities: [{name: Ada, entityType: person, observations: [writes]}, {name: Bo, entityType: cat, observations: []}]}
    args: {observations: [{entityName: Ada, contents: [writes, reads]}, {entityName: Ada, contents: [reads]}]}
    compare: *graph
  - call: delete_observations
    args: {deletions: [{entityName: Ada, observations: [writes]}]}
    compare: *graph
  - call: create_relations
    args: &feeds {relations: [{from: Ada, to: Bo, relationType: feeds}]}
    compare: *graph
  - call: delete_relations
    setup: [{call: create_relations, args: *feeds}]
    args: *feeds
    compare: *graph
  - name: with its relation
    call: delete_entities
    args: {entityNames: [Bo]}
    compare: *graph
