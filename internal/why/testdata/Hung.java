import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** A service that is deadlocked on monitors or on locks, while its main thread waits in accept. */
public class Hung {
    static final Phaser both = new Phaser(2);

    static void monitors(Object first, Object second) {
        synchronized (first) {
            both.arriveAndAwaitAdvance();
            synchronized (second) { both.arrive(); } // line:monitors
        }
    }

    static void locks(ReentrantLock first, ReentrantLock second) {
        first.lock();
        both.arriveAndAwaitAdvance();
        second.lock(); // line:locks
    }

    public static void main(String[] args) throws Exception {
        ReentrantLock accounts = new ReentrantLock(), ledger = new ReentrantLock();
        if (args[0].equals("monitors")) {
            new Thread(() -> monitors(accounts, ledger), "forward").start();
            new Thread(() -> monitors(ledger, accounts), "backward").start();
        } else if (args[0].equals("locks")) {
            new Thread(() -> locks(accounts, ledger), "forward").start();
            new Thread(() -> locks(ledger, accounts), "backward").start();
        }
        new ServerSocket(0, 1, InetAddress.getLoopbackAddress()).accept();
    }
}
