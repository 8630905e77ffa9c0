// Hands each file operation to a blocking thread and waits for it, as tokio::fs does. The fix hands over all at once.
use std::sync::mpsc::channel;

fn main() {
    let at_once = if std::env::args().len() > 1 { 20_000 } else { 1 };
    let (ask, asked) = channel::<std::ops::Range<u32>>();
    let (answer, answers) = channel();
    std::thread::spawn(move || {
        for files in asked { // blamed
            let found = files.filter(|n| std::fs::metadata(format!("tree/{}/f{}", n % 300, n / 300)).is_ok()).count();
            answer.send(found).unwrap(); // blamed
        }
    });
    for first in (0..20_000).step_by(at_once) {
        ask.send(first..first + at_once as u32).unwrap(); // blamed
        answers.recv().unwrap(); // blamed
    }
}
