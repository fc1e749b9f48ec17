//go:build s3

package s3

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/lobbynode/lobbynode/test/rig"
)

const (
	accessKey, secretKey = "lobbynode", "not-a-real-secret"
	bucketName           = "builds"
)

// A seaweed is a running SeaweedFS with one bucket.
type seaweed struct {
	*minio.Client
	endpoint string
}

func startSeaweed(t *testing.T) *seaweed {
	block, err := rig.Claim(8)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(block.Release)
	dir := t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "List", "Write"]}]}`,
		accessKey, secretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0",
	}
	var port int
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port = block.Port()
		args = append(args, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, block.Port()))
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	weed := exec.Command("weed", args...)
	weed.Dir, weed.Stdout, weed.Stderr, weed.Env = dir, log, log, []string{"HOME=" + dir, "TMPDIR=" + dir}
	if err := weed.Start(); err != nil {
		t.Fatalf("%v; install conda-forge's seaweedfs, and put its bin on the PATH", err)
	}
	t.Cleanup(func() {
		_, _, _ = weed.Process.Kill(), weed.Wait(), log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("SeaweedFS:\n%s", text[max(0, len(text)-3000):])
		}
	})

	host := "127.0.0.1:" + strconv.Itoa(port)
	client, err := minio.New(host, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), MaxRetries: 1})
	if err != nil {
		t.Fatal(err)
	}
	// It takes a small object before it has a volume for a large one.
	ready := strings.Repeat("yes", 1<<19)
	rig.Eventually(t, func() error {
		_ = client.MakeBucket(t.Context(), bucketName, minio.MakeBucketOptions{}) // The write says whether it exists.
		_, err := client.PutObject(t.Context(), bucketName, "ready", strings.NewReader(ready), int64(len(ready)), minio.PutObjectOptions{})
		return err
	})
	return &seaweed{client, "http://" + host}
}

func (s *seaweed) url(prefix string) string {
	return fmt.Sprintf("s3://%s/%s?endpoint=%s", bucketName, prefix, s.endpoint)
}

// count returns how many objects have a prefix.
func (s *seaweed) count(t *testing.T, prefix string) (n int) {
	t.Helper()
	for object := range s.ListObjectsIter(t.Context(), bucketName, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if n++; object.Err != nil {
			t.Fatal(object.Err)
		}
	}
	return n
}

// giveRole leaves this process one source of credentials: a container's role, served on
// loopback. The library tries that in place of the machine's metadata address.
func giveRole(t *testing.T) {
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"AccessKeyID": accessKey, "SecretAccessKey": secretKey, "Expiration": time.Now().Add(time.Hour)})
	}))
	t.Cleanup(role.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MINIO_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", role.URL)
}
