//go:build systemd

package systemd

import (
	"context"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

var (
	mirror = flag.String("mirror", "", "where to get Debian, in place of mmdebstrap's default")
	accel  = flag.String("accel", "tcg", "qemu's accelerator; kvm is faster, but inside another virtual machine it may hang")
)

const (
	top = "../.."
	// suite has systemd 257 and Linux 6.12.
	suite = "trixie"
	// guestMark is on the kernel's command line, where alone TestGuest may run.
	guestMark = "lobbynode.test_guest"
	// payload is where the guest has the package and this program.
	payload = "/mnt"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sh runs a script that must succeed, and returns what it printed.
func sh(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// image returns a folder with a disk, a kernel and an initrd. It is kept between runs.
func image(t *testing.T) string {
	dir := filepath.Join(top, "bin", "debian-"+suite)
	if _, err := os.Stat(filepath.Join(dir, "disk")); err != nil {
		sh(t, `mmdebstrap --variant=apt --include=systemd-sysv,udev,linux-image-cloud-amd64 "$1" "$3/root" ${2:+"$2"}
			mkdir -p "$4"
			cp "$3/root/vmlinuz" "$3/root/initrd.img" "$4"
			mkfs.ext4 -qF -d "$3/root" "$4/part" 4G
			mv "$4/part" "$4/disk"`, suite, *mirror, t.TempDir(), dir)
	}
	return dir
}

func TestPackageUnderSystemd(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Fatal("the image is for amd64")
	}
	debian, dir := image(t), t.TempDir()
	self, err := os.Executable()
	check(t, err)
	sh(t, `make -C "$1" deb DIST="$2/dist"
		mkdir "$2/files"
		cp "$2"/dist/*.deb "$2/files/lobbynode.deb"
		cp "$3" "$2/files/test"
		mkfs.ext4 -q -d "$2/files" "$2/payload" 512M`, top, dir, self)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
	defer cancel()
	// systemd powers the guest off once the command has ended.
	kernel := "root=/dev/vda rw console=ttyS0 quiet loglevel=1 panic=-1 systemd.show_status=no systemd.firstboot=no " + guestMark +
		" systemd.mount-extra=/dev/vdb:" + payload + ` systemd.run="` + payload + `/test -test.v -test.run TestGuest"`
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64",
		"-machine", "q35,accel="+*accel, "-smp", "2", "-m", "1024", "-nic", "none", "-no-reboot", "-snapshot",
		"-display", "none", "-serial", "stdio", "-monitor", "none",
		"-kernel", filepath.Join(debian, "vmlinuz"), "-initrd", filepath.Join(debian, "initrd.img"), "-append", kernel,
		"-drive", "format=raw,if=virtio,file="+filepath.Join(debian, "disk"), "-drive", "format=raw,if=virtio,file="+filepath.Join(dir, "payload"),
	)
	var console strings.Builder
	qemu.Stdout, qemu.Stderr = io.MultiWriter(&console, os.Stdout), os.Stderr
	if err := qemu.Run(); err != nil || !strings.Contains(console.String(), "--- PASS: TestGuest (") {
		t.Fatalf("the guest's test did not pass (qemu: %v)", err)
	}
}
