// Threads write audit records while they hold a monitor. The fix holds it for the counter alone.
public class Monitor {
    static long records;

    static void audit() {
        java.util.concurrent.locks.LockSupport.parkNanos(12_000_000); // stands for I/O
    }

    static void work(boolean fixed) {
        for (int i = 0; i < 15; i++) {
            synchronized (Monitor.class) { // blamed
                records++; // blamed
                if (!fixed) audit();
            } // blamed
            if (fixed) audit();
        }
    }

    public static void main(String[] args) {
        for (int i = 0; i < 4; i++) new Thread(() -> work(args.length > 0)).start();
    }
}
