package deploy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func freePort() int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// startAPIServer runs Kubernetes' own on loopback, with no node. It returns a way to post YAML to it.
func startAPIServer(t *testing.T) (post func(path, document string) (status int, answer string)) {
	dir, token := t.TempDir(), rand.Text()
	start := func(program string, args ...string) {
		cmd := exec.Command(testenv.FetchedProgram(t, "kubernetes", program), args...)
		cmd.Dir = dir
		testenv.Start(t, cmd)
	}
	store, port := fmt.Sprint("http://127.0.0.1:", freePort()), freePort()
	start("etcd", "--listen-client-urls="+store, "--advertise-client-urls="+store, "--listen-peer-urls=http://127.0.0.1:0")
	check(os.WriteFile(filepath.Join(dir, "tokens"), []byte(token+",test,1,system:masters\n"), 0o600))
	key := must(x509.MarshalECPrivateKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	check(os.WriteFile(filepath.Join(dir, "key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), 0o600))
	start("kube-apiserver", "--etcd-servers="+store, "--cert-dir=.", "--token-auth-file=tokens",
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-account-issuer=https://test.invalid", "--service-account-key-file=key", "--service-account-signing-key-file=key")

	trusted := x509.NewCertPool()
	testenv.Eventually(t, "the API server has a certificate", func() bool {
		certificate, _ := os.ReadFile(filepath.Join(dir, "apiserver.crt"))
		return trusted.AppendCertsFromPEM(certificate)
	})
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
	send := func(method, path, document string) (int, string) {
		request := must(http.NewRequest(method, fmt.Sprintf("https://127.0.0.1:%d%s?fieldValidation=Strict", port, path), strings.NewReader(document)))
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/yaml"}}
		response, err := client.Do(request)
		if err != nil {
			return 0, err.Error()
		}
		defer response.Body.Close()
		return response.StatusCode, fmt.Sprint(string(must(io.ReadAll(response.Body))), response.Header["Warning"])
	}
	testenv.Eventually(t, "the API server is ready", func() bool {
		status, _ := send(http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	})
	return func(path, document string) (int, string) { return send(http.MethodPost, path, document) }
}

func TestAPIServerAcceptsTheManifest(t *testing.T) {
	if !testenv.AllRuntimes() {
		t.Skip("Kubernetes is a large download: run `.ci/fetch-runtimes all`, and set " + testenv.RuntimesVariable + "=all")
	}
	post := startAPIServer(t)
	paths := []string{"/api/v1/namespaces", "/apis/apps/v1/namespaces/ringtoll/daemonsets", "/apis/networking.k8s.io/v1/namespaces/ringtoll/networkpolicies"}
	documents := strings.Split(string(must(os.ReadFile(manifest))), "\n---\n")
	if len(documents) != len(paths) {
		t.Fatalf("%d documents", len(documents))
	}
	for i, document := range documents {
		if status, answer := post(paths[i], document); status != http.StatusCreated || !strings.HasSuffix(answer, "[]") {
			t.Errorf("%s: status %d: %s", paths[i], status, answer)
		}
	}
	if status, answer := post(paths[1], strings.Replace(documents[1], "hostPID:", "hostPid:", 1)); status != http.StatusBadRequest {
		t.Errorf("a misspelt field gives status %d: %s", status, answer)
	}
}
