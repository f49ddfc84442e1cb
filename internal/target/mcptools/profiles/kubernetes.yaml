# For kubernetes-mcp-server. The state is each object that a call names, or null
# for one that is absent or being deleted, without what controllers keep up to date.
version: 1
name: kubernetes
server: kubernetes-mcp-server
requires: [resources_get, resources_list, resources_create_or_update, resources_delete]

let:
  via: "has(args.context) ? {'context': args.context} : {}"
  documents: "tool == 'resources_create_or_update' ? fromYAML(args.resource) : []"
  # The arguments of resources_get for each object, in the call's order.
  targets: >-
    (tool == 'resources_create_or_update'
      ? my.documents.map(d, {'apiVersion': d.apiVersion, 'kind': d.kind, 'name': d.metadata.name, ?'namespace': d.metadata.?namespace})
      : [{'apiVersion': args.?apiVersion.orValue('v1'), 'kind': args.?kind.orValue('Pod'), 'name': args.name, ?'namespace': args.?namespace}]
    ).distinct().map(target, {
      'get': merged(my.via, target),
      'key': (target.?namespace.orValue('') in ['', 'default'] ? '' : target.namespace + '/') + target.kind.lowerAscii() + '/' + target.name})
  # The ids of two objects that every cluster has tell the cluster and its default namespace.
  cluster: >-
    [{'kind': 'Namespace', 'name': 'kube-system'}, {'kind': 'ServiceAccount', 'name': 'default'}]
      .map(object, server.attempt('resources_get', merged(merged(my.via, object), {'apiVersion': 'v1'})).data.?metadata.?uid.orValue(''))

recipes:
  - tools: resources_scale
    let:
      dropsClaims: >-
        server.attempt('resources_get', my.targets[0].get).data.?spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue('') == 'Delete'
    state: >-
      cel.bind(read, server.read('resources_get', my.targets[0].get, '" not found$'),
        read == null ? dyn(null) : {'replicas': read.data.spec.replicas})
    expect: "before == null || !has(args.scale) ? before : {'replicas': args.scale}"
    touches: &keys my.targets.map(target, target.key)
    atomic: true
    # The server reads the scale and then updates it, which fails if a controller writes in between.
    maxRetries: 10
    blocks: &same-cluster
      - when: >-
          my.cluster != [{'kind': 'Namespace', 'name': 'kube-system'}, {'kind': 'ServiceAccount', 'name': 'default'}]
            .map(object, server.attempt('resources_get', merged(merged(my.via, object), {'apiVersion': 'v1'})).data.?metadata.?uid.orValue(''))
        say: the server is now on another cluster or default namespace
        fatal: true
    gaps:
      - when: before != null && args.?scale.orValue(before.replicas) < before.replicas
        say: pods that it stops come back as new pods
      - when: my.dropsClaims && args.?scale.orValue(before.replicas) < before.replicas
        say: &lost-claims the stateful set deletes the volume claims of its pods, and their data does not come back
        partial: true
    undo: &scale-back
      - when: before != null
        call: resources_scale
        args: "merged(my.targets[0].get, {'scale': before.replicas})"
    restore: *scale-back

  - tools: [resources_create_or_update, resources_delete, pods_delete]
    let:
      deletes: tool != 'resources_create_or_update'
      found: >-
        my.targets.transformMapEntry(i, target, {target.key:
          cel.bind(read, server.read('resources_get', target.get, '" not found$'), read == null ? dyn(null) : {
            'kind': read.data.kind,
            'isOwned': read.data.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)),
            ?'namespace': read.data.metadata.?namespace,
            ?'replicas': read.data.?spec.?replicas})})
      # Deleting one of these takes along whatever has been put in it, so an undo never does.
      holders: "['Namespace', 'PersistentVolume', 'PersistentVolumeClaim', 'CustomResourceDefinition']"
      undone: my.targets.filter(target, my.deletes || my.found[target.key] != null || !(target.get.kind in my.holders))
      # An autoscaler's work is no conflict, so the replicas of what it scales are not part of the state.
      autoscaled: >-
        my.undone.filter(target, cel.bind(name, target.get.kind + '/' + target.get.name,
          my.documents.exists(d, d.kind == 'HorizontalPodAutoscaler' && d.spec.scaleTargetRef.kind + '/' + d.spec.scaleTargetRef.name == name)
          || my.found[target.key].?replicas.hasValue() && server.attempt('resources_list', merged(my.via,
            {'apiVersion': 'autoscaling/v2', 'kind': 'HorizontalPodAutoscaler', ?'namespace': my.found[target.key].?namespace}))
            .text.matches(r'\b' + name.replace('.', r'\.') + r'("|\s|$)'))).map(target, target.key)
      unstable: >-
        my.undone.transformMapEntry(i, target, {target.key: [['status']]
          + ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'].map(field, ['metadata', field])
          + ['deployment.kubernetes.io/revision', 'deprecated.daemonset.template.generation'].map(name, ['metadata', 'annotations', name])
          + (my.documents.exists(d, has(d.metadata.finalizers)) ? [] : [['metadata', 'finalizers']])
          + (target.get.kind == 'Pod' ? [['spec', 'nodeName']] : [])
          + (target.key in my.autoscaled ? [['spec', 'replicas']] : [])})
    state: >-
      my.undone.transformMapEntry(i, target, {target.key: cel.bind(read, server.read('resources_get', target.get, '" not found$'),
        read == null || has(read.data.metadata.deletionTimestamp) ? null : omit(read.data, my.unstable[target.key]))})
    # The server answers an apply with the objects as they were stored.
    expect: >-
      my.deletes ? before.transformMap(key, object, dyn(null)) : cel.bind(stored, fromYAML(result.text)[0],
        my.undone.transformMapEntry(i, target, {target.key: omit(
          stored.filter(object, object.kind == target.get.kind && object.metadata.name == target.get.name
            && target.get.?namespace.orValue('') in ['', object.metadata.?namespace.orValue('')]).reverse()[0],
          my.unstable[target.key])}))
    touches: *keys
    blocks: *same-cluster
    gaps:
      - when: my.deletes && before.exists(key, before[key].?kind.orValue('') in my.holders + ['Node', 'Job'])
        say: a namespace, volume, custom resource definition, node or job cannot come back with what it held or did
        fatal: true
      - when: my.deletes && my.found.exists(key, my.found[key].?isOwned.orValue(false))
        say: the object belongs to a controller, which will make another in its place
        fatal: true
      - when: size(my.undone) == 0
        say: a new namespace, volume or custom resource definition is never deleted by an undo, since others may have put data in it
        fatal: true
      - when: size(my.undone) < size(my.targets)
        say: a namespace, volume or custom resource definition that it creates stays
      - when: my.deletes && before.exists(key, before[key] != null)
        say: it comes back with a new uid and no finalizers, and its pods start anew
      - when: >-
          my.documents.exists(d, before.exists(key, before[key].?kind.orValue('') == d.kind && before[key].metadata.name == d.metadata.name && (
            d.?immutable.orValue(false) && !before[key].?immutable.orValue(false)
            || d.kind == 'PersistentVolumeClaim' && d.?spec.?resources.hasValue() && d.spec.resources != before[key].spec.resources)))
        say: Kubernetes does not let a volume shrink, or an immutable object change back
        fatal: true
      - when: >-
          before.exists(key, cel.bind(policy, before[key].?spec.?persistentVolumeClaimRetentionPolicy.orValue({}),
            my.deletes ? policy.?whenDeleted.orValue('') == 'Delete' : my.documents.exists(d, d.kind == 'StatefulSet' && before[key].?kind.orValue('') == d.kind
              && 'Delete' in [policy.?whenScaled.orValue(''), d.spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue('')]
              && d.spec.?replicas.orValue(1) < before[key].spec.?replicas.orValue(1))))
        say: *lost-claims
        partial: true
      - when: >-
          my.documents.exists(d, (d.kind in ['Job', 'ReplicationController'] || d.?spec.?volumeClaimTemplates.hasValue())
            && my.targets.exists(target, target.get.kind == d.kind && target.get.name == d.metadata.name && my.found[target.key] == null))
        say: what a new job does, and the pods or volume claims that it or a new set leaves behind, stay
        partial: true
      - when: my.deletes && before.exists(key, before[key].?spec.?type.orValue('') == 'LoadBalancer')
        say: the service may come back with another outside address
        partial: true
      - when: before.exists(key, before[key] != null)
        say: the server becomes a manager of the fields that come back, so a later apply through it may remove those that it leaves out
    undo: &objects-back
      - each: my.undone.filter(target, before[target.key] == null && after[target.key] != null).reverse()
        call: resources_delete
        args: item.get
      # An apply removes only fields that its manager owns, so the object is first applied as it stands.
      # One that left out the replicas would reset them.
      - each: >-
          my.undone.filter(target, before[target.key] != null && before[target.key] != after[target.key])
            .map(target, [after[target.key], before[target.key]].filter(object, object != null).map(object,
              target.key in my.autoscaled && my.found[target.key].?replicas.hasValue()
                ? merged(object, {'spec': merged(object.spec, {'replicas': my.found[target.key].replicas})}) : object)).flatten()
        call: resources_create_or_update
        args: "merged(my.via, {'resource': toJSON(item)})"
    restore: *objects-back

examples:
  - name: several new documents
    call: resources_create_or_update
    setup:
      - call: resources_create_or_update
        args: {resource: "{apiVersion: v1, kind: Namespace, metadata: {name: chronoguard-examples}}"}
    args:
      resource: &web |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: chronoguard-examples}
        spec:
          replicas: 2
          strategy: {type: Recreate}
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: "nginx:1.27"}]}
        ---
        apiVersion: v1
        kind: Service
        metadata: {name: web, namespace: chronoguard-examples}
        spec: {selector: {app: web}, ports: [{port: 80}]}
    compare: [{call: resources_get, args: &service {apiVersion: v1, kind: Service, name: web, namespace: chronoguard-examples}}]
  - name: over a deployment
    setup: [{call: resources_create_or_update, args: {resource: *web}}]
    call: resources_create_or_update
    args:
      resource: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: chronoguard-examples, labels: {tier: front}}
        spec:
          strategy: {type: RollingUpdate}
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: "nginx:1.28"}, {name: logs, image: busybox}]}
  - call: resources_scale
    args: {apiVersion: apps/v1, kind: Deployment, name: web, namespace: chronoguard-examples, scale: 5}
  - call: resources_delete
    args: *service
