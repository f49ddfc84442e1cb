# For mcp-server-kubernetes, which runs kubectl. The state is each object that a call
# names, or null for one that is absent or being deleted, without what controllers keep
# up to date. The server has no read that shows what an apply or a patch will store,
# so for those the state after a call that succeeded has to serve.
version: 1
name: kubectl
server: kubernetes
requires: [kubectl_get, kubectl_context, kubectl_create, kubectl_patch, kubectl_delete]

let:
  via: "args.?context.orValue('') != '' ? {'context': args.context} : {}"
  # The id of an object that every cluster has tells the cluster.
  cluster: >-
    regex.extract(server.attempt('kubectl_get', merged(my.via, {'resourceType': 'namespace', 'name': 'kube-system'})).text, '"uid": "(.*)"').orValue('')
  documents: "tool == 'kubectl_patch' ? [] : fromYAML(args.?manifest.orValue(''))"
  # Only a delete by manifest goes by the namespace of the context.
  namespace: >-
    tool != 'kubectl_delete' || size(my.documents) == 0 || has(args.resourceType)
      ? (args.?namespace.orValue('') == '' ? 'default' : args.namespace)
      : has(my.via.context) ? ''
      : fromJSON(server.read('kubectl_context', {'operation': 'get', 'detailed': true}).text).?namespace.orValue('default')
  named: >-
    size(my.documents) > 0
      ? my.documents.map(d, {
          'resourceType': d.kind + (d.apiVersion.contains('/') ? '.' + d.apiVersion.split('/').reverse().join('.') : ''),
          'name': d.metadata.name,
          'namespace': d.metadata.?namespace.orValue(my.namespace != '' ? my.namespace : fail('the default namespace of that context cannot be read'))})
      : args.?labelSelector.orValue('') != ''
      ? fromYAML(server.read('kubectl_get', merged(my.via, {'resourceType': args.resourceType, 'labelSelector': args.labelSelector,
            'namespace': my.namespace, 'allNamespaces': args.?allNamespaces.orValue(false), 'output': 'yaml'})).text)[0].items
          .map(d, {
            'resourceType': d.kind + (d.apiVersion.contains('/') ? '.' + d.apiVersion.split('/').reverse().join('.') : ''),
            'name': d.metadata.name,
            'namespace': d.metadata.?namespace.orValue('default')})
      : [{'resourceType': args.?resourceType.orValue('deployment'), 'name': args.name, 'namespace': my.namespace}]
  # Each has the arguments of kubectl_get, and the little that is needed of the object as it was found.
  targets: >-
    my.named.distinct().map(target,
      cel.bind(read, server.read('kubectl_get', merged(my.via, target), '"status": "not_found"'),
      cel.bind(object, read == null ? {} : fromJSON(read.text),
      cel.bind(kind, object.?kind.orValue(target.resourceType.split('.')[0]).lowerAscii(), {
        'get': merged(my.via, target),
        'key': (target.namespace == 'default' ? '' : target.namespace + '/') + kind + '/' + target.name,
        'kind': kind == 'list' ? fail('it names several kinds at once') : kind,
        'isNew': read == null,
        'isOwned': object.?metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)),
        'claimPolicy': object.?spec.?persistentVolumeClaimRetentionPolicy.orValue({}),
        ?'replicas': object.?spec.?replicas}))))

recipes:
  - tools: kubectl_scale
    state: >-
      cel.bind(read, server.read('kubectl_get', my.targets[0].get, '"status": "not_found"'),
        read == null ? dyn(null) : {'replicas': fromJSON(read.text).spec.replicas})
    # The server reports a failure as a result.
    expect: >-
      before == null || result.?text.orValue('').contains('"success":false') ? before : {'replicas': args.replicas}
    touches: &keys my.targets.map(target, target.key)
    atomic: true
    blocks: &same-cluster
      - when: >-
          my.cluster != regex.extract(
            server.attempt('kubectl_get', merged(my.via, {'resourceType': 'namespace', 'name': 'kube-system'})).text, '"uid": "(.*)"').orValue('')
        say: the server is now on another cluster
        fatal: true
    gaps:
      - when: before != null && args.replicas < before.replicas
        say: pods that it stops come back as new pods
      - when: before != null && args.replicas < before.replicas && my.targets[0].claimPolicy.?whenScaled.orValue('') == 'Delete'
        say: &lost-claims the stateful set deletes the volume claims of its pods, and their data does not come back
        partial: true
    undo: &scale-back
      - when: before != null
        call: kubectl_scale
        args: "merged(my.targets[0].get, {'replicas': before.replicas})"
    restore: *scale-back

  # A file on the server's machine cannot be read, and kubectl_create makes up objects that it does not name.
  - tools: [kubectl_apply, kubectl_create, kubectl_patch, kubectl_delete]
    when: >-
      args.?manifest.orValue('') != '' || tool == 'kubectl_patch' || tool == 'kubectl_delete' && args.?filename.orValue('') == ''
    let:
      deletes: tool == 'kubectl_delete'
      # The objects or the merge patch that the call brings. A patch that is a list of operations is not among them.
      changes: "my.deletes ? [] : my.documents + [args.?patchData.orValue(null)].filter(patch, type(patch) == map)"
      # Deleting one of these takes along whatever has been put in it, so an undo never does.
      holders: "['namespace', 'persistentvolume', 'persistentvolumeclaim', 'customresourcedefinition']"
      undone: my.targets.filter(target, my.deletes || !target.isNew || !(target.kind in my.holders))
      # An autoscaler's work is no conflict, so the replicas of what it scales are not part of the state.
      autoscaled: >-
        my.undone.filter(target, (my.documents + (!has(target.replicas) ? [] : cel.bind(read,
            server.attempt('kubectl_get', merged(my.via, {'resourceType': 'hpa', 'namespace': target.get.namespace, 'output': 'yaml'})),
            read.failed ? [] : fromYAML(read.text)[0].items)))
          .exists(d, d.kind == 'HorizontalPodAutoscaler' && d.spec.scaleTargetRef.kind.lowerAscii() == target.kind
            && d.spec.scaleTargetRef.name == target.get.name)).map(target, target.key)
      # The server hides the values of a Secret, so only its version shows that it has changed.
      unstable: >-
        my.undone.transformMapEntry(i, target, {target.key: [['status']]
          + ['uid', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'].map(field, ['metadata', field])
          + ['deployment.kubernetes.io/revision', 'deprecated.daemonset.template.generation'].map(name, ['metadata', 'annotations', name])
          + (target.kind == 'secret' && target.isNew ? [] : [['metadata', 'resourceVersion']])
          + (!my.deletes && toJSON(args).contains('finalizers') ? [] : [['metadata', 'finalizers']])
          + (target.kind == 'pod' ? [['spec', 'nodeName']] : [])
          + (target.key in my.autoscaled ? [['spec', 'replicas']] : [])})
    state: >-
      my.undone.transformMapEntry(i, target, {target.key: cel.bind(read, server.read('kubectl_get', target.get, '"status": "not_found"'),
        read == null || has(fromJSON(read.text).metadata.deletionTimestamp) ? null : omit(fromJSON(read.text), my.unstable[target.key]))})
    expect: >-
      my.deletes ? before.transformMap(key, object, dyn(null)) : args.?dryRun.orValue(false) ? before : fail('it cannot be foreseen')
    touches: *keys
    blocks: *same-cluster
    gaps:
      - when: my.deletes && my.targets.exists(target, !target.isNew && target.kind in my.holders + ['node', 'job'])
        say: a namespace, volume, custom resource definition, node or job cannot come back with what it held or did
        fatal: true
      - when: my.deletes && my.targets.exists(target, target.isOwned)
        say: the object belongs to a controller, which will make another in its place
        fatal: true
      - when: before.exists(key, before[key].?kind.orValue('') == 'Secret' && toJSON(before[key]).contains('"***"'))
        say: the server hides the values of a Secret, so they cannot be put back; MASK_SECRETS=false would show them to the agent too
        fatal: true
      - when: size(my.undone) == 0 && size(my.targets) > 0
        say: a new namespace, volume or custom resource definition is never deleted by an undo, since others may have put data in it
        fatal: true
      - when: size(my.undone) < size(my.targets)
        say: a namespace, volume or custom resource definition that it creates stays
      - when: tool == 'kubectl_patch' && my.autoscaled != [] && toJSON(args).contains('replicas')
        say: the replicas are left to their autoscaler
      - when: my.deletes && before.exists(key, before[key] != null)
        say: it comes back with a new uid and no finalizers, and its pods start anew
      - when: >-
          my.changes.exists(change, before.exists(key, before[key] != null && change.?kind.orValue(before[key].kind) == before[key].kind
            && change.?metadata.?name.orValue(before[key].metadata.name) == before[key].metadata.name && (
              change.?immutable.orValue(false) && !before[key].?immutable.orValue(false)
              || before[key].kind == 'PersistentVolumeClaim' && change.?spec.?resources.hasValue() && change.spec.resources != before[key].spec.resources)))
          || !my.deletes && my.targets.exists(target, !target.isNew) && (args.?force.orValue(false) || my.changes == [] && toJSON(args).matches('/immutable|/resources/requests/storage'))
        say: Kubernetes does not let a volume shrink, or an immutable field change back
        fatal: true
      - when: >-
          my.targets.exists(target, my.deletes ? target.claimPolicy.?whenDeleted.orValue('') == 'Delete'
            : target.kind == 'statefulset' && !target.isNew && (my.changes == [] || my.changes.exists(change, change.?spec.?replicas.orValue(target.replicas) < target.replicas))
              && (target.claimPolicy.?whenScaled.orValue('') == 'Delete' || toJSON(args).matches(r'whenScaled\W+Delete')))
        say: *lost-claims
        partial: true
      - when: >-
          !my.deletes && my.targets.exists(target, target.isNew && (target.kind in ['job', 'replicationcontroller']
            || target.kind == 'statefulset' && toJSON(args).contains('volumeClaimTemplates')))
        say: what a new job does, and the pods or volume claims that it or a new set leaves behind, stay
        partial: true
      - when: my.deletes && before.exists(key, before[key].?spec.?type.orValue('') == 'LoadBalancer')
        say: the service may come back with another outside address
        partial: true
    undo: &objects-back
      - each: my.undone.filter(target, before[target.key] == null && after[target.key] != null).reverse()
        call: kubectl_delete
        args: item.get
      - each: my.undone.filter(target, before[target.key] != null && after[target.key] != null && before[target.key] != after[target.key])
        call: kubectl_patch
        args: "merged(item.get, {'patchType': 'merge', 'patchData': mergePatch(after[item.key], before[item.key])})"
      - each: my.undone.filter(target, before[target.key] != null && after[target.key] == null)
        call: kubectl_create
        args: >-
          cel.bind(object, omit(before[item.key], [['metadata', 'resourceVersion']]), merged(my.via, {
            'namespace': item.get.namespace,
            'manifest': item.kind == 'secret' && toJSON(object).contains('"***"') ? fail('the server hides the values of a Secret')
              : toJSON(item.key in my.autoscaled && has(item.replicas)
                ? merged(object, {'spec': merged(object.spec, {'replicas': item.replicas})}) : object)}))
      # kubectl create rewrites the record of the last apply, which decides what the next one removes.
      - each: >-
          my.undone.filter(target, after[target.key] == null
            && before[target.key].?metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].hasValue())
        call: kubectl_patch
        args: "merged(item.get, {'patchType': 'merge', 'patchData': {'metadata': {'annotations': before[item.key].metadata.annotations}}})"
    restore: *objects-back

examples:
  - name: several new documents
    setup: [{call: kubectl_apply, args: {manifest: "apiVersion: v1\nkind: Namespace\nmetadata: {name: chronoguard-examples}"}}]
    call: kubectl_apply
    args: &api
      namespace: chronoguard-examples
      manifest: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: api, labels: {app: api}}
        spec:
          replicas: 2
          selector: {matchLabels: {app: api}}
          template:
            metadata: {labels: {app: api}}
            spec: {containers: [{name: api, image: "nginx:1.27"}]}
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: api, labels: {app: api}}
        data: {mode: fast}
    compare: &settings [{call: kubectl_describe, args: {resourceType: configmap, name: api, namespace: chronoguard-examples}}]
  - setup: [{call: kubectl_apply, args: *api}]
    call: kubectl_patch
    args: {resourceType: cm, name: api, namespace: chronoguard-examples, patchData: {data: {mode: null, size: large}}}
    compare: *settings
  - call: kubectl_scale
    args: {name: api, namespace: chronoguard-examples, replicas: 5}
  - name: by label
    call: kubectl_delete
    args: {resourceType: "deployments,configmaps", labelSelector: app=api, namespace: chronoguard-examples}
    compare: *settings
