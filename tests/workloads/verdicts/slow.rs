// Spends 600 ms in the way that its first argument names. The second is server.py's port.
use std::io::Read;
use std::sync::{mpsc, Mutex};
use std::time::{Duration, Instant};
use std::{env, net, process, thread};

const WHILE: Duration = Duration::from_millis(600);
static SHARED: Mutex<()> = Mutex::new(());

fn compute() {
    let start = Instant::now();
    while start.elapsed() < WHILE {}
}

fn ask() {
    let address = format!("127.0.0.1:{}", env::args().nth(2).unwrap());
    net::TcpStream::connect(address).unwrap().read_exact(&mut [0]).unwrap();
}

fn over_channel(work: fn()) {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    receiver.recv().unwrap();
}

fn contend() {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let _held = SHARED.lock();
        sender.send(()).unwrap();
        thread::sleep(WHILE);
    });
    receiver.recv().unwrap();
    drop(SHARED.lock());
}

fn main() {
    match env::args().nth(1).unwrap().as_str() {
        "sleep" => thread::sleep(WHILE),
        "cpu" => compute(),
        "socket" => ask(),
        "pool" => over_channel(ask),
        "worker" => thread::spawn(compute).join().unwrap(),
        "lock" => contend(),
        "child" => drop(process::Command::new("sleep").arg("0.6").output()),
        way => panic!("no way {}", way),
    }
}
