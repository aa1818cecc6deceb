// Spends 600 ms in the way that its first argument names. The second is server.py's port.
import java.net.Socket;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

public class Slow {
    static int compute() {
        long end = System.nanoTime() + 600_000_000;
        int rounds = 0;
        while (System.nanoTime() < end) rounds++;
        return rounds;
    }

    static int ask(String port) throws Exception {
        try (Socket server = new Socket("127.0.0.1", Integer.parseInt(port))) {
            return server.getInputStream().read();
        }
    }

    static void inPool(Callable<Integer> work) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        pool.submit(work).get();
        pool.shutdown();
    }

    public static void main(String[] words) throws Exception {
        switch (words[0]) {
            case "sleep" -> Thread.sleep(600);
            case "cpu" -> compute();
            case "socket" -> ask(words[1]);
            case "pool" -> inPool(() -> ask(words[1]));
            case "worker" -> inPool(Slow::compute);
            case "child" -> new ProcessBuilder("sleep", "0.6").start().waitFor();
            default -> throw new IllegalArgumentException(words[0]);
        }
    }
}
