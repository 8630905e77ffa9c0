package bench

import "golang.org/x/sys/unix"

const (
	chunkSize    = 64 << 10
	copyFileSize = 16 * chunkSize
)

// A sender sends the chunk at an offset of the file, and returns how much went.
type sender func(socket, offset int) (int, error)

// copyChunks prices sending a cached file over loopback TCP. The same thread
// discards what arrives, which adds the same small cost to each variant.
func copyChunks(r *rig, prepare func(file int) sender) {
	send := prepare(r.cachedFile(copyFileSize))
	out, in := r.loopback(unix.SOCK_STREAM)
	offset := 0
	r.loop(func(n int) {
		for range n {
			sent, err := send(out, offset)
			if r.ok("send", err) && sent != chunkSize {
				r.skip("the socket's buffer does not hold 64 KiB")
			}
			if r.err != nil {
				return
			}
			r.drain(in, sent)
			offset = (offset + chunkSize) % copyFileSize
		}
	})
}

func copyReadWrite(r *rig) {
	copyChunks(r, func(file int) sender {
		buf := make([]byte, chunkSize)
		return func(socket, offset int) (int, error) {
			r.pread(file, buf, offset)
			return unix.Write(socket, buf)
		}
	})
}

func copySendfile(r *rig) {
	copyChunks(r, func(file int) sender {
		return func(socket, offset int) (int, error) {
			at := int64(offset)
			return unix.Sendfile(socket, file, &at, chunkSize)
		}
	})
}

func copySplice(r *rig) {
	copyChunks(r, func(file int) sender {
		var p [2]int
		if r.ok("pipe", unix.Pipe2(p[:], unix.O_CLOEXEC)) {
			r.closeAtEnd(p[:]...)
		}
		return func(socket, offset int) (int, error) {
			at := int64(offset)
			n, err := unix.Splice(file, &at, p[1], nil, chunkSize, 0)
			if err == nil {
				n, err = unix.Splice(p[0], nil, socket, nil, int(n), 0)
			}
			return int(n), err
		}
	})
}

func copyMapped(r *rig) {
	copyChunks(r, func(file int) sender {
		mem := r.mapping(file, copyFileSize, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
		return func(socket, offset int) (int, error) { return unix.Write(socket, mem[offset:][:chunkSize]) }
	})
}
