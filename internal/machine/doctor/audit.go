package doctor

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

func audit(e *inspection) Check {
	option, _ := e.bootOption("audit")
	daemon := e.Exists("/run/auditd.pid")
	var found string
	switch {
	case !e.Exists("/proc/self/loginuid"):
		return Check{Status: OK, Found: "This kernel is built without auditing."}
	case option == "0" || option == "off":
		return Check{Status: OK, Found: "Auditing was turned off at boot."}
	case e.Auditing != nil && !*e.Auditing:
		return Check{Status: OK, Found: "Auditing is off."}
	case e.Auditing != nil:
		found = "Auditing is on."
	case daemon:
		found = "auditd is running."
	case option == "1" || option == "on":
		found = "Auditing was turned on at boot."
	default:
		return cannotTell("There is no sign of auditd, but only root, outside a container, can ask the kernel whether it audits.")
	}
	return Check{
		Status: Note, Found: found,
		Cost: "A task takes the slow entry and exit path on every syscall, and each call that a rule names is tested against the rules.",
		Change: "See the rules with `sudo auditctl -l`. If none is about syscalls or files, " +
			"`sudo auditctl -a never,task` exempts tasks started from then on.",
		TradeOff: "Syscall rules and file watches stop recording those tasks, which a compliance regime may forbid.",
	}
}

// auditing asks the kernel for its audit status, which takes CAP_AUDIT_CONTROL.
func auditing() *bool {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_AUDIT)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	request, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{Len: unix.NLMSG_HDRLEN, Type: unix.AUDIT_GET, Flags: unix.NLM_F_REQUEST})
	if unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 2}) != nil ||
		unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}) != nil {
		return nil
	}
	var reply struct {
		Header        unix.NlMsghdr
		Mask, Enabled uint32
	}
	buf := make([]byte, 512)
	n, err := unix.Read(fd, buf)
	if err != nil {
		return nil
	}
	if _, err := binary.Decode(buf[:n], binary.NativeEndian, &reply); err != nil || reply.Header.Type != unix.AUDIT_GET {
		return nil
	}
	return new(reply.Enabled != 0)
}
