import java.util.function.IntUnaryOperator;

/** Makes every kind of call for ever. A comment says which of these methods a line may call. */
public class Calls {
    interface Shape { int area(int n); }
    static class Square implements Shape { public int area(int n) { return leaf(n); } } // calls:leaf
    static class Line implements Shape { public int area(int n) { return n; } }
    static class Cube implements Shape { public int area(int n) { return locked(n); } } // calls:locked

    static final Shape[] shapes = {new Square(), new Line(), new Cube()};
    static final IntUnaryOperator lambda = n -> leaf(n) + 1; // calls:leaf
    static final byte[] from = new byte[200], to = new byte[200];
    static volatile Object kept;
    static volatile long turns;

    record Announcer(long warmUp) implements Runnable {
        public void run() {
            while (turns < warmUp) java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
            System.out.println("ready");
        }
    }

    static int leaf(int n) { return n * 31 + 7; }

    static synchronized int locked(int n) { return leaf(n); } // calls:leaf

    static int slow(int a, int b, long c, int d, int e, int f, int g, int h) {
        return leaf(a + b + (int) c + d + e + f + g + h); // calls:leaf
    }

    static int middle(int n) {
        n += shapes[(n & 0xffff) % 3].area(n); // calls:area
        n += slow(n, 1, 2, 3, 4, 5, 6, 7); // calls:slow
        System.arraycopy(from, 0, to, 0, 100 + (n & 63));
        kept = new int[n & 7];
        n += lambda.applyAsInt(n); // calls:lambda$static$0
        return n + (Thread.holdsLock(shapes) ? 1 : 0) + (int) System.nanoTime();
    }

    static int outer(int n) {
        n = middle(n); // calls:middle
        return leaf(n); // calls:leaf
    }

    public static void main(String[] args) {
        new Thread(new Announcer(Long.parseLong(args[0]))).start();
        for (int n = 0; ; turns++) {
            n = outer(n); // calls:outer
        }
    }
}
