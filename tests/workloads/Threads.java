/** Threads, garbage and null checks, for which the JVM takes signals of its own. */
public class Threads {
    static int length(String text) {
        try {
            return text.length();
        } catch (NullPointerException e) {
            return 1;
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        long[] sums = new long[4];
        Thread[] threads = new Thread[sums.length];
        for (int t = 0; t < threads.length; t++) {
            int own = t;
            threads[t] = new Thread(() -> {
                for (int i = 0; i < 50000; i++)
                    sums[own] += length(i % 10000 == 0 ? null : Integer.toString(i * own));
            });
            threads[t].start();
        }
        for (Thread thread : threads)
            thread.join();
        System.gc();
        System.out.println(java.util.Arrays.toString(sums));
        System.exit(6);
    }
}
