package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// kubernetes-mcp-server scales by a read and then an update, which the API server refuses if anyone has written
// to the object in between. Controllers do that all through a rollout.
func TestAScaleThatLosesARace(t *testing.T) {
	k := cluster{world: newWorld(t), profile: "kubernetes"}
	k.server = npm(t, "kubernetes-mcp-server")
	k.Cluster = testenv.StartKubernetes(t)
	k.env = append(k.env, "KUBE_CLIENT_QPS=1000", "KUBE_CLIENT_BURST=1000")

	var rival atomic.Pointer[func(object string)]
	k.server = append(k.server, "--kubeconfig", k.KubeconfigThrough(func(r *http.Request) {
		object, isScale := strings.CutSuffix(r.URL.Path, "/scale")
		if write := rival.Load(); write != nil && isScale && r.Method == http.MethodPut {
			(*write)(object)
		}
	}))
	// The controller wins two races out of three, so that every scale takes three tries.
	var races atomic.Int64
	controller := func(object string) {
		if race := races.Add(1); race%3 != 0 {
			k.Do("PATCH", object+"/status", fmt.Sprintf(`{"status":{"collisionCount":%d}}`, race))
		}
	}
	person := func(object string) { k.Do("PATCH", object, `{"spec":{"replicas":7}}`) }
	replicas := func() int64 { return k.api("GET", deployments+"/web", "").Get("spec.replicas").Int() }

	k.api("POST", deployments, deployment("web", "nginx:1", 2))
	c := k.guard(before("--mode log", k.server...)...)
	c.succeeds(k.scale("web", 5))
	rival.Store(&controller)
	contains(t, k.run("undo", "--yes"), "verified")
	equal(t, replicas(), 2)
	equal(t, races.Load(), 3)
	k.run("redo", "--yes")
	equal(t, replicas(), 5)

	rival.Store(&person)
	contains(t, k.exits(1, "undo", "--yes"), "not tried again", "!verified")
	equal(t, replicas(), 7)
	c.close()

	rival.Store(&controller)
	contains(t, k.profileTest(0, k.profile, k.server), "4 of 4 examples")
}
