package follow

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/stacks"
	"golang.org/x/sys/unix"
)

func (t *Thread) addContent(record *probeContentRecord) {
	if offset := int(record.Head.Detail); offset == 0 || offset == len(t.content) {
		t.content = append(t.content[:offset], record.Bytes[:]...)
	}
}

func (t *Thread) mapped(record *probeMappingRecord) {
	mapping := stacks.Mapping{Start: record.Start, End: record.End, Offset: record.Offset, Inode: record.Inode}
	mapping.Facts = &stacks.FileFacts{
		Dev: deviceOf(record.Dev), Size: record.Size, ModifiedNS: record.ModifiedNs, Generation: record.Generation,
		UID: int(record.Uid), GID: int(record.Gid),
		Stored: stacks.StoredFile{
			Dev: deviceOf(record.StoredDev), Inode: record.StoredInode,
			Path: pathOf(upTo(record.StoredPath.Bytes[:], record.StoredPath.Size), record.StoredPath.Whole != 0),
		},
	}
	if record.Copied != 0 && record.Size > 0 && record.Size <= int64(len(t.content)) {
		mapping.Facts.Content = t.content[:record.Size]
	}
	t.content = nil
	kind := probeMappingKind(record.Head.Detail)
	if kind == probeMappingKindMAPPING_VDSO {
		mapping.Path = "[vdso]"
	} else if record.Inode != 0 {
		mapping.Path = pathOf(upTo(record.Path.Bytes[:], record.Path.Size), record.Path.Whole != 0)
	}
	t.Space().Map(mapping)
	t.process.stale = t.process.stale || kind == probeMappingKindMAPPING_UNKNOWN
}

// deviceOf turns the kernel's own encoding of a device into that of stat.
func deviceOf(dev uint32) uint64 {
	const minorBits = 20
	return unix.Mkdev(dev>>minorBits, dev&(1<<minorBits-1))
}

func (p *process) refreshIfStale() {
	// A JIT with many mappings must not keep the reader busy with this.
	const restFactor = 20
	if !p.stale {
		return
	}
	if began := time.Now(); began.After(p.nextRefresh) {
		_ = p.space.Refresh() // a process that has gone keeps what is known
		p.stale, p.nextRefresh = false, began.Add(restFactor*time.Since(began))
	}
}
