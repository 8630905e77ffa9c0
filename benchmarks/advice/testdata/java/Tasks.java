// Starts a thread for each task. The fix is a pool.
import java.util.concurrent.*;

public class Tasks {
    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        CountDownLatch done = new CountDownLatch(3000);
        for (int i = 0; i < 3000; i++) {
            if (args.length > 0) pool.execute(done::countDown);
            else new Thread(done::countDown).start(); // blamed
        }
        done.await();
        pool.shutdown();
    }
}
