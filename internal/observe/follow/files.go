package follow

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/linux/sockets"
)

// The kernel's side remembers which descriptors it has described in as many slots as this side.
const rememberedFiles = 8

type openFile struct {
	fd     uint32
	object descriptor.Object
}

func (t *Thread) remember(record *probeDescriptorRecord) {
	if t.descriptors == nil {
		t.descriptors = map[uint32]openFile{}
	}
	fd := record.Head.Detail
	t.descriptors[fd%rememberedFiles] = openFile{fd, objectOf(record)}
}

func objectOf(record *probeDescriptorRecord) descriptor.Object {
	raw, whole := upTo(record.Path.Bytes[:], record.Path.Size), record.Path.Whole != 0
	switch kind := record.Mode & unix.S_IFMT; {
	case kind == unix.S_IFSOCK:
		return socketOf(record, raw)
	case kind == unix.S_IFIFO && whole:
		return descriptor.Object{Kind: descriptor.Pipe, Name: pathOf(raw, whole)}
	case kind == unix.S_IFIFO:
		return descriptor.FromLink(fmt.Sprintf("pipe:[%d]", record.Inode))
	case !whole && (kind == 0 || strings.HasPrefix(string(raw), "[")):
		return descriptor.FromLink("anon_inode:" + string(CString(raw)))
	}
	return descriptor.Object{Kind: descriptor.File, Name: pathOf(raw, whole)}
}

func socketOf(record *probeDescriptorRecord, unixPath []byte) descriptor.Object {
	ends := &record.Endpoints
	object := descriptor.Object{Kind: descriptor.Socket, Name: fmt.Sprintf("socket:[%d]", record.Inode)}
	local, remote := netip.AddrFrom16(ends.Local), netip.AddrFrom16(ends.Remote)
	switch ends.Family {
	case unix.AF_UNIX:
		object.Kind = descriptor.Unix
		if len(unixPath) > 0 {
			object.Name = sockets.UnixPath(unixPath)
		}
		return object
	case unix.AF_NETLINK:
		object.Name = fmt.Sprintf("netlink:[%d]", record.Inode)
		return object
	case unix.AF_INET:
		local, remote = netip.AddrFrom4([4]byte(ends.Local[:])), netip.AddrFrom4([4]byte(ends.Remote[:]))
	case unix.AF_INET6:
	default:
		return object
	}
	switch ends.Protocol {
	case unix.IPPROTO_TCP, unix.IPPROTO_MPTCP:
		object.Kind = descriptor.TCP
	case unix.IPPROTO_UDP:
		object.Kind = descriptor.UDP
	default:
		return object
	}
	if ends.LocalPort == 0 {
		return object
	}
	return descriptor.Endpoints(object.Kind, netip.AddrPortFrom(local, ends.LocalPort),
		netip.AddrPortFrom(remote, binary.BigEndian.Uint16(ends.RemotePort[:])))
}

// pathOf turns the components of a struct reversed_path around.
func pathOf(raw []byte, whole bool) string {
	components := strings.Split(strings.TrimSuffix(string(raw), "\x00"), "\x00")
	slices.Reverse(components)
	// One component outside any tree is a name such as memfd:cache, which /proc too starts with a slash.
	if whole || len(components) == 1 {
		return "/" + strings.Join(components, "/")
	}
	return ".../" + strings.Join(components, "/")
}
