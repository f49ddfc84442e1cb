package testenv

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// StartMongoDB starts an empty MongoDB, and returns its address.
func StartMongoDB(t testing.TB) string {
	t.Helper()
	port := Port(t)
	Daemon(t, port, exec.Command(Program(t, "mongod"),
		"--dbpath", t.TempDir(), "--bind_ip", "127.0.0.1", "--port", fmt.Sprint(port), "--nounixsocket"))
	return fmt.Sprint("mongodb://127.0.0.1:", port)
}

// A Cluster is a Kubernetes API server of a test's own. It has no nodes, so no pod ever runs.
type Cluster struct {
	// Kubeconfig is the path of a file that makes its reader the administrator.
	Kubeconfig string

	t      testing.TB
	url    string
	client *http.Client
}

const clusterToken = "test-token"

// StartKubernetes starts etcd and an API server.
func StartKubernetes(t testing.TB) *Cluster {
	t.Helper()
	dir := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		fatalIf(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	etcdPort, apiPort := Port(t), Port(t)
	etcd := fmt.Sprint("http://127.0.0.1:", etcdPort)
	Daemon(t, etcdPort, exec.Command(Program(t, "etcd"), "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", fmt.Sprint("http://127.0.0.1:", Port(t))))

	key := write("accounts.key", signingKey(t))
	server := exec.Command(Program(t, "kube-apiserver"), "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", fmt.Sprint(apiPort),
		"--token-auth-file", write("tokens", clusterToken+",admin,1,system:masters\n"),
		"--service-account-key-file", key, "--service-account-signing-key-file", key, "--service-account-issuer=https://localhost",
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/16")
	Daemon(t, apiPort, server)
	t.Cleanup(func() { _ = server.Process.Kill() }) // asked to stop, it would wait a minute for its clients

	certificate := filepath.Join(dir, "apiserver.crt")
	authorities := x509.NewCertPool()
	Eventually(t, "the API server's certificate", func() bool {
		content, err := os.ReadFile(certificate)
		return err == nil && authorities.AppendCertsFromPEM(content)
	})
	c := &Cluster{t: t, url: fmt.Sprint("https://127.0.0.1:", apiPort)}
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}}}
	c.Kubeconfig = write("kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, c.url, certificate, clusterToken))
	Eventually(t, "the API server to be ready", func() bool {
		_, ready := c.Do("GET", "/readyz", "")
		_, hasDefault := c.Do("GET", "/api/v1/namespaces/default", "")
		return ready && hasDefault
	})
	return c
}

// StartControllers starts the controllers of deployments, stateful sets and jobs, which make their pods and claims.
func (c *Cluster) StartControllers() {
	cmd := exec.Command(Program(c.t, "kube-controller-manager"), "--kubeconfig", c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers=statefulset-controller,job-controller,deployment-controller,replicaset-controller,serviceaccount-controller,garbage-collector-controller")
	fatalIf(c.t, cmd.Start())
	c.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	Eventually(c.t, "the controllers to start", func() bool {
		_, found := c.Do("GET", "/api/v1/namespaces/default/serviceaccounts/default", "")
		return found
	})
}

// Do makes a request as the administrator, and reports whether it succeeded. The body of a PATCH is a merge patch.
func (c *Cluster) Do(method, path, body string) (answer string, ok bool) {
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	fatalIf(c.t, err)
	request.Header.Set("Authorization", "Bearer "+clusterToken)
	request.Header.Set("Content-Type", cmp.Or(map[string]string{"PATCH": "application/merge-patch+json"}[method], "application/json"))
	response, err := c.client.Do(request)
	if err != nil {
		return err.Error(), false
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return string(content), err == nil && response.StatusCode < http.StatusMultipleChoices
}

// KubeconfigThrough returns the path of a kubeconfig whose requests each wait for intercept before they
// reach the API server. With that, a test can act between two requests of one tool call.
func (c *Cluster) KubeconfigThrough(intercept func(*http.Request)) string {
	address, err := url.Parse(c.url)
	fatalIf(c.t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: c.client.Transport,
		ErrorLog:  log.New(io.Discard, "", 0), // it would report each watch that a client ends
		Rewrite: func(r *httputil.ProxyRequest) {
			intercept(r.In)
			r.SetURL(address)
			r.Out.Header.Set("Authorization", "Bearer "+clusterToken)
		},
	})
	c.t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	path := filepath.Join(c.t.TempDir(), "kubeconfig")
	fatalIf(c.t, os.WriteFile(path, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test"}}]}`, proxy.URL), 0o600))
	return path
}

func signingKey(t testing.TB) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	fatalIf(t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	fatalIf(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}))
}

func fatalIf(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
