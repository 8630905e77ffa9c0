import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Leaves threads in every kind of wait, among them two deadlocks. */
public class Locks {
    static class Left {}
    static class Right {}
    interface Work { void run() throws Exception; }

    static Thread start(String name, Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }, name);
        thread.start();
        return thread;
    }

    static void await(Thread thread, Thread.State state) {
        while (thread.getState() != state) Thread.yield();
    }

    static void meet(CountDownLatch all) {
        for (all.countDown(); all.getCount() > 0; ) Thread.yield();
    }

    public static void main(String[] args) throws Exception {
        Object left = new Left(), right = new Right(), bell = new Object(), rung = new Object();
        ReentrantLock one = new ReentrantLock(), two = new ReentrantLock(), leaked = new ReentrantLock();
        ReentrantReadWriteLock shared = new ReentrantReadWriteLock();
        CountDownLatch all = new CountDownLatch(4);
        Thread a = start("monitor-a", () -> { synchronized (left) { meet(all); synchronized (right) {} } });
        Thread b = start("monitor-b", () -> { synchronized (right) { meet(all); synchronized (left) {} } });
        Thread c = start("lock-a", () -> { one.lock(); meet(all); two.lock(); });
        Thread d = start("lock-b, whose name is long: \u4e16\u754c", () -> { two.lock(); meet(all); one.lock(); });
        await(a, Thread.State.BLOCKED);
        await(b, Thread.State.BLOCKED);
        await(c, Thread.State.WAITING);
        await(d, Thread.State.WAITING);
        start("leaker", leaked::lock).join();
        shared.readLock().lock();
        await(start("orphan", leaked::lock), Thread.State.WAITING);
        await(start("writer", () -> shared.writeLock().lock()), Thread.State.WAITING);
        await(start("latch", () -> new CountDownLatch(1).await()), Thread.State.WAITING);
        await(start("waiter", () -> { synchronized (bell) { bell.wait(); } }), Thread.State.WAITING);
        await(start("sleeper", () -> Thread.sleep(1_000_000)), Thread.State.TIMED_WAITING);
        Thread notified = start("notified", () -> { synchronized (rung) { rung.wait(); } });
        await(notified, Thread.State.WAITING);
        System.gc();
        synchronized (rung) {
            rung.notify();
            System.out.println("ready");
            System.in.read();
        }
        System.exit(0);
    }
}
