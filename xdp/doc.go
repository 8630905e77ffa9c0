// Package xdp takes chosen packets from a network interface before the kernel's
// stack sees them, through AF_XDP. Receiving then needs no syscall.
//
// [Attach] puts a [Filter] on an interface. It takes only the traffic that is
// named, and leaves the rest to the kernel. It goes away with the process, and
// never replaces another XDP program. [Filter.Open] gives a [Socket] for one of
// the interface's queues, which receives and sends whole Ethernet frames.
// [ParseUDP] and [AppendUDP] read and write their headers.
//
// What is taken passes no firewall and is not seen by tcpdump. What is sent is not
// routed, so the caller supplies the next hop's hardware address.
//
// It needs Linux 5.9, and root or CAP_NET_ADMIN, CAP_NET_RAW and CAP_BPF.
// Zero-copy is used where the driver has it, but has not been tested.
package xdp
