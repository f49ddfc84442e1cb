package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A cluster is a real API server behind one of the two MCP servers. Its methods give the same writes in either one's words.
type cluster struct {
	*world
	*testenv.Cluster
	profile string
	server  []string
}

func onEachKubernetesServer(t *testing.T, test func(*testing.T, cluster)) {
	t.Parallel()
	for _, profile := range []string{"kubernetes", "kubectl"} {
		t.Run(profile, func(t *testing.T) {
			k := cluster{world: newWorld(t), profile: profile}
			testenv.Program(t, "kubectl")
			k.Cluster = testenv.StartKubernetes(t)
			k.env = append(k.env, "KUBECONFIG_PATH="+k.Kubeconfig, "ENABLE_TELEMETRY=false", "TMPDIR="+t.TempDir())
			k.env = append(k.env, "KUBE_CLIENT_QPS=1000", "KUBE_CLIENT_BURST=1000") // or kubernetes-mcp-server makes five requests a second
			k.server = npm(t, "mcp-server-kubernetes")
			if profile == "kubernetes" {
				k.server = append(npm(t, "kubernetes-mcp-server"), "--kubeconfig", k.Kubeconfig)
			}
			test(t, k)
		})
	}
}

func (k cluster) apply(documents ...string) (tool, arguments string) {
	manifest := rawjson.Quote("---\n" + strings.Join(documents, "\n---\n"))
	if k.profile == "kubectl" {
		return "kubectl_apply", `{"manifest":` + manifest + `}`
	}
	return "resources_create_or_update", `{"resource":` + manifest + `}`
}

func (k cluster) remove(kind, name string) (tool, arguments string) {
	if k.profile == "kubectl" {
		return "kubectl_delete", fmt.Sprintf(`{"resourceType":%q,"name":%q}`, strings.ToLower(kind), name)
	}
	version := "v1"
	if kind == "Deployment" || kind == "StatefulSet" {
		version = "apps/v1"
	}
	return "resources_delete", fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"name":%q}`, version, kind, name)
}

func (k cluster) scale(name string, replicas int) (tool, arguments string) {
	if k.profile == "kubectl" {
		return "kubectl_scale", fmt.Sprintf(`{"name":%q,"replicas":%d}`, name, replicas)
	}
	return "resources_scale", fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","name":%q,"scale":%d}`, name, replicas)
}

const (
	configMaps  = "/api/v1/namespaces/default/configmaps"
	secrets     = "/api/v1/namespaces/default/secrets"
	deployments = "/apis/apps/v1/namespaces/default/deployments"
)

func (k cluster) api(method, path, body string) gjson.Result {
	k.Helper()
	answer, ok := k.Do(method, path, body)
	if !ok {
		k.Fatalf("%s %s: %s", method, path, answer)
	}
	return gjson.Parse(answer)
}

func object(kind, name, members string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":%q,"metadata":{"name":%q}%s}`, kind, name, members)
}

func deployment(name, image string, replicas int) string {
	return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%q},"spec":{"replicas":%d,
		"selector":{"matchLabels":{"app":%[1]q}},"template":{"metadata":{"labels":{"app":%[1]q}},
		"spec":{"containers":[{"name":"main","image":%[3]q}]}}}}`, name, replicas, image)
}

func TestKubernetesProfiles(t *testing.T) {
	onEachKubernetesServer(t, func(t *testing.T, k cluster) {
		k.StartControllers()
		contains(t, k.profileTest(0, k.profile, k.server), "4 of 4 examples")
		k.controllersAreNoConflict()
		k.someThingsCannotComeBack()
		k.secretsAreMasked()
		k.lossesAreSaidBeforehand()
		k.aRestoredSecretStaysOutOfTheLog()
	})
}

func (k cluster) controllersAreNoConflict() {
	k.api("POST", deployments, deployment("web", "nginx:1", 2))
	k.api("POST", "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers",
		`{"metadata":{"name":"web"},"spec":{"maxReplicas":9,"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"}}}`)
	c := k.guard(before("--mode log", k.server...)...)
	c.succeeds(k.apply(deployment("web", "nginx:2", 2), deployment("new", "nginx:2", 1)))
	k.api("PATCH", deployments+"/web/scale", `{"spec":{"replicas":4}}`) // as the autoscaler would, if there were a load to measure
	eventually(k, "the controller to roll the deployment out", func() bool {
		web := k.api("GET", deployments+"/web", "")
		return web.Get("status.observedGeneration").Int() == web.Get("metadata.generation").Int()
	})
	c.close()
	k.run("undo", "--yes")
	equal(k, k.api("GET", deployments, "").Get("items.#.spec.template.spec.containers.0.image").Raw, `["nginx:1"]`)
	if replicas := k.api("GET", deployments+"/web", "").Get("spec.replicas").Int(); replicas < 2 {
		k.Fatalf("the undo left %d replicas", replicas)
	}
	k.run("redo", "--yes")
	equal(k, k.api("GET", deployments, "").Get("items.#.spec.template.spec.containers.0.image").Raw, `["nginx:2","nginx:2"]`)
}

func (k cluster) someThingsCannotComeBack() {
	k.api("POST", "/api/v1/namespaces", object("Namespace", "shop", ""))
	k.api("POST", "/api/v1/namespaces/default/persistentvolumeclaims",
		object("PersistentVolumeClaim", "data", `,"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}`))
	k.api("POST", deployments, deployment("steady", "nginx:1", 1)) // a rollout could take away a pod of the others
	var pod string
	eventually(k, "the deployment to have a pod", func() bool {
		pod = k.api("GET", "/api/v1/namespaces/default/pods?labelSelector=app%3Dsteady", "").Get("items.0.metadata.name").Str
		return pod != ""
	})
	c := k.guard(before("--mode auto", k.server...)...)
	contains(k, k.cardOf(c)(k.remove("Namespace", "shop")), "irreversible", "cannot come back")
	contains(k, k.cardOf(c)(k.remove("PersistentVolumeClaim", "data")), "irreversible", "cannot come back")
	contains(k, k.cardOf(c)(k.remove("Pod", pod)), "irreversible", "belongs to a controller")
	contains(k, k.cardOf(c)(k.apply(object("Namespace", "new", ""))), "irreversible", "never deleted by an undo")
	if k.profile == "kubectl" { // the server calls this tool read-only
		contains(k, k.cardOf(c)("kubectl_context", `{"operation":"set","name":"test"}`), "mutating")
	}
	c.close()
}

func (k cluster) secretsAreMasked() {
	const oldValue, oldEncoded, newValue, newEncoded = "plumcake", "cGx1bWNha2U", "figtree", "ZmlndHJlZQ"
	c := k.guard(before("--mode gate", k.server...)...)
	shown := ""
	for _, value := range []string{oldValue, newValue} {
		id := c.begin(k.apply("apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  word: " + value))
		request := k.heldID()
		shown += k.run("approvals")
		k.run("approve", request, "--yes")
		equal(k, c.await(id).failed(), false)
	}
	shown += k.cardOf(c)(k.remove("Secret", "db")) + k.run("saga", "show") + k.run("undo", "--dry-run") + k.auditLog()
	contains(k, shown, "word", "!"+oldValue, "!"+oldEncoded, "!"+newValue, "!"+newEncoded)

	out, _ := k.try("", "undo", "--yes")
	if k.profile == "kubectl" {
		contains(k, out, "hides the values of a Secret")
		equal(k, k.statuses(), "conflict irreversible")
		equal(k, k.api("GET", secrets+"/db", "").Get("data.word").Str, newEncoded+"==")
		return
	}
	equal(k, k.api("GET", secrets, "").Get("items.#").Int(), 0)
}

func (k cluster) lossesAreSaidBeforehand() {
	const pods = `"template":{"metadata":{"labels":{"app":"db"}},"spec":{"restartPolicy":%q,"containers":[{"name":"main","image":"busybox"}]}}`
	const claims = "/api/v1/namespaces/default/persistentvolumeclaims"
	set := `{"apiVersion":"apps/v1","kind":"StatefulSet","metadata":{"name":"db"},"spec":{"replicas":%d,"selector":{"matchLabels":{"app":"db"}},` + pods + `,
		"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Delete","whenScaled":"Delete"},
		"volumeClaimTemplates":[{"metadata":{"name":"disk"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}]}}`
	k.api("POST", "/apis/apps/v1/namespaces/default/statefulsets", fmt.Sprintf(set, 1, "Always"))
	k.api("POST", configMaps, object("ConfigMap", "open", `,"data":{"a":"1"}`))
	eventually(k, "the set to own its claim", func() bool {
		return k.api("GET", claims, "").Get(`items.#(metadata.name=="disk-db-0").metadata.ownerReferences`).Exists()
	})
	c := k.guard(before("--mode auto", k.server...)...)
	card := k.cardOf(c)
	contains(k, card(k.apply(fmt.Sprintf(set, 0, "Always"))), `"partial"`, "deletes the volume claims")
	contains(k, card(k.apply(`{"apiVersion":"batch/v1","kind":"Job","metadata":{"name":"once"},"spec":{`+fmt.Sprintf(pods, "Never")+`}}`)), `"partial"`, "a new job")
	contains(k, card(k.apply(object("ConfigMap", "open", `,"immutable":true`))), "irreversible", "immutable")
	c.succeeds(k.apply(object("ConfigMap", "sealed", `,"immutable":true`)))
	k.run("undo", "--yes")

	call := c.begin(k.remove("StatefulSet", "db"))
	id := k.heldID()
	contains(k, k.run("approvals"), "only in part", "deletes the volume claims")
	k.run("approve", id, "--yes")
	c.await(call)
	equal(k, column(k.list("undo", "--dry-run"), "would"), "partial")
	contains(k, k.exits(1, "undo", "--yes"), "partly undone", "deletes the volume claims", "!verified")
	k.api("GET", "/apis/apps/v1/namespaces/default/statefulsets/db", "")
	c.close()
}

func (k cluster) aRestoredSecretStaysOutOfTheLog() {
	const encoded = "cXVpbmNlamVsbHk="
	k.env = append(k.env, "MASK_SECRETS=false")
	c := k.guard(before("--mode log", k.server...)...)
	c.succeeds(k.apply(object("Secret", "word", `,"data":{"a":"`+encoded+`"}`)))
	c.succeeds(k.remove("Secret", "word"))
	out := k.run("undo", "--yes", "--step", fmt.Sprint(k.newestStep()))
	equal(k, k.api("GET", secrets+"/word", "").Get("data.a").Str, encoded)
	contains(k, out+k.run("log", "--patch")+k.auditLog(), "secret/word", "!"+encoded)
}

func (k cluster) reset(*rand.Rand) {
	k.api("DELETE", configMaps, "")
	k.api("DELETE", deployments, "")
	k.api("POST", configMaps, object("ConfigMap", "c1", `,"data":{"a":"0","kept":"0"}`))
	k.api("POST", deployments, deployment("d1", "nginx:0", 2))
}

func (k cluster) write(r *rand.Rand) (string, any) {
	configMap, app := pick(r, "c1", "c2"), pick(r, "d1", "d2")
	document := func() string {
		return pick(r, object("ConfigMap", configMap, fmt.Sprintf(`,"data":{%q:"%d"}`, pick(r, "a", "b"), r.IntN(3))),
			deployment(app, pick(r, "nginx:1", "nginx:2"), r.IntN(3)))
	}
	tool, arguments := k.apply(document())
	switch r.IntN(8) {
	case 0:
		tool, arguments = k.remove("ConfigMap", configMap)
	case 1:
		tool, arguments = k.remove("Deployment", app)
	case 2:
		tool, arguments = k.scale(app, r.IntN(4))
	case 3, 4: // the second may be invalid, so that the call fails halfway
		tool, arguments = k.apply(document(), pick(r, document(), document(), deployment("d3", "", -1)))
	case 5:
		if k.profile == "kubectl" {
			tool, arguments = "kubectl_patch", fmt.Sprintf(`{"resourceType":"cm","name":%q,"patchData":{"data":{"a":null,"p":"1"}}}`, configMap)
		}
	}
	return tool, json.RawMessage(arguments)
}

func (k cluster) meddle(r *rand.Rand) string {
	name := pick(r, "c1", "c2", "d1", "d2")
	path := map[byte]string{'c': configMaps, 'd': deployments}[name[0]] + "/" + name
	if _, ok := k.Do("PATCH", path, `{"metadata":{"annotations":{"note":"by a person"}}}`); !ok {
		return ""
	}
	return name
}

func (k cluster) snapshot() map[string]string {
	all := map[string]string{}
	for _, path := range []string{configMaps, deployments} {
		for _, item := range k.api("GET", path, "").Get("items").Array() {
			all[item.Get("metadata.name").Str] = item.Get("[data,spec,metadata.labels,metadata.annotations]").Raw
		}
	}
	return all
}

func (cluster) touches(arguments gjson.Result, key string) bool {
	return strings.Contains(arguments.Raw, key)
}

func TestUndoPropertyOnKubernetes(t *testing.T) {
	onEachKubernetesServer(t, func(t *testing.T, k cluster) {
		checkUndo(t, k.world, k.guard(before("--mode log", k.server...)...), k, size(3, 200))
	})
}
